//! The host's side: buffers, modules, and launches that are refused.

use std::sync::{Arc, Mutex};

use ptx_sim::{Device, Error, FaultKind, LaunchConfig, limits};

use crate::harness::{assert_contains, kernel};

const HEADER: &str = ".version 8.1\n.target sm_90\n.address_size 64\n";

#[test]
fn the_host_stays_within_a_buffer() {
    let mut device = Device::new();
    let (a, b) = (device.upload(&[1_u16, 2, 3]).unwrap(), device.allocate::<u16>(3).unwrap());
    device.copy(b.address() + 2, a.address(), 4).unwrap();
    assert_eq!(device.read(b).unwrap(), [0, 1, 2]);
    assert_contains(device.write(a, &[0; 4]).unwrap_err(), "no room for 8 bytes");
    assert_contains(device.free(a.address() + 2).unwrap_err(), "cannot free byte 2");
    device.free(a.address()).unwrap();
    assert_contains(device.read(a).unwrap_err(), "freed");
    for len in [limits::MEMORY_BYTES as usize, usize::MAX] {
        assert!(matches!(device.allocate::<u32>(len), Err(Error::Limit { .. })));
    }
}

#[test]
fn a_freed_buffer_faults_and_the_device_goes_on() {
    let mut device = Device::new();
    let store = device.load(&kernel("st.u32 [%own], 1;").ptx()).unwrap().kernel("test").unwrap();
    let stale = device.allocate::<u32>(1).unwrap();
    device.free(stale.address()).unwrap();
    let fresh = device.allocate::<u32>(1).unwrap();
    let error = device.launch(&store, LaunchConfig::new(1, 1), &[&stale]).unwrap_err();
    assert_eq!(error.fault().unwrap().kind, FaultKind::OutOfBounds);
    device.launch(&store, LaunchConfig::new(1, 1), &[&fresh]).unwrap();
    assert_eq!(device.read(fresh).unwrap(), [1]);
    assert_contains(
        Device::new().launch(&store, LaunchConfig::new(1, 1), &[&fresh]).unwrap_err(),
        "another device",
    );
}

#[test]
fn parameters_keep_their_alignment_and_variables_their_values() {
    let mut device = Device::new();
    let module = device.load(&format!(
        "{HEADER} .global .u32 total = 1;
         .entry k(.param .u8 small, .param .align 128 .b8 map[128], .param .u32 last) {{
             .reg .u32 %r; ld.param.u32 %r, [map + 124]; red.global.add.u32 [total], %r;
         }}"
    ));
    let module = module.unwrap();
    let (k, config) = (module.kernel("k").unwrap(), LaunchConfig::new(1, 1));
    assert_eq!(k.parameters().iter().map(|one| one.offset).collect::<Vec<_>>(), [0, 128, 256]);
    for _ in 0..2 {
        device.launch(&k, config, &[&0_u8, &[10_u32; 32], &0_u32]).unwrap();
    }
    let total = module.variable("total").unwrap();
    assert_eq!(device.read(total).unwrap(), [21, 0, 0, 0]);
    assert_contains(
        device.launch(&k, config, &[&0_u8]).unwrap_err(),
        "3 parameters, but 1 were given",
    );
    let error = device.launch(&k, config, &[&0_u8, &[0_u32; 32], &0_u64]).unwrap_err();
    assert_contains(error, "parameter 2 of `k`, `last`, has 4 bytes, but 8");
    assert_contains(module.kernel("j").unwrap_err(), "no kernel `j`; it has `k`");
    device.unload(module).unwrap();
    assert!(device.read(total).is_err());
}

#[test]
fn a_launch_must_fit_the_kernel_and_the_limits() {
    let shape = |grid: u32, block: u32| LaunchConfig::new(grid, block);
    let most_dynamic = limits::SHARED_BYTES as u32 - 4096;
    let cases = [
        ("", shape(0, 1), "the grid [0, 1, 1] is empty"),
        ("", LaunchConfig::new(1, [32, 33]), "threads in a block: 1056"),
        ("", LaunchConfig::new([1, 65536], 1), "blocks along y in a grid"),
        ("", LaunchConfig::new([1 << 30, 8], 1), "blocks in a grid"),
        ("", shape(32, 1).with_cluster(32), "blocks in a cluster"),
        ("", shape(3, 1).with_cluster(2), "does not divide"),
        ("", shape(1, 1).with_dynamic_shared_bytes(most_dynamic + 1), "static and dynamic shared"),
        (".reqntid 64", shape(1, 32), "requires the block [64, 1, 1]"),
        (".maxntid 8, 8", shape(1, 65), "allows 64 threads"),
        (".reqnctapercluster 2", shape(4, 1).with_cluster(4), "requires the cluster"),
        (".explicitcluster", shape(1, 1), "with a cluster"),
    ];
    let launch = |directives: &str, config| {
        let mut device = Device::new();
        let ptx = format!(
            "{HEADER} .entry k() {directives} {{ .shared .b8 s[4096]; st.shared.u8 [s], 0; }}"
        );
        let k = device.load(&ptx)?.kernel("k")?;
        device.launch(&k, config, &[])
    };
    for (directives, config, message) in cases {
        assert_contains(launch(directives, config).unwrap_err(), message);
    }
    launch("", shape(1, 1).with_dynamic_shared_bytes(most_dynamic)).unwrap();
}

#[test]
fn huge_variables_are_refused() {
    for declaration in [".global .b8 g[9000000000];", ".func f() { .local .b8 l[600000]; }"] {
        let error = Device::new().load(&format!("{HEADER}{declaration}")).unwrap_err();
        assert!(matches!(error, Error::Limit { .. }), "{error}");
    }
}

#[test]
fn what_is_not_modelled_is_named_and_stops_only_its_kernel() {
    let module = Device::new().load(&format!(
        "{HEADER} .extern .func elsewhere(.param .b64 pointer);
         .func f() {{ .reg .b64 %a; multimem.st.u32 [%a], 1; }}
         .entry calls() {{ call f; }}
         .entry links() {{ .param .b64 p; call elsewhere, (p); }}
         .entry plain() {{ ret; }}"
    ));
    let module = module.unwrap();
    let error = module.kernel("calls").unwrap_err().to_string();
    assert_eq!(
        error,
        "PTX line 5: the simulator does not model the instruction in `multimem.st.u32`"
    );
    assert_contains(module.kernel("links").unwrap_err(), "a call of `elsewhere`");
    module.kernel("plain").unwrap();
}

#[test]
fn host_threads_merge_their_bytes_and_report_progress() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let test = kernel("mad.wide.u32 %rd0, %i, 1, %out; st.u8 [%rd0], %i;")
        .on(200, 3)
        .words(150)
        .with(|options| {
            options.threads = 4;
            options.progress =
                Some(Arc::new(move |now| log.lock().unwrap().push((now.blocks_done, now.blocks))));
        });
    test.gives(|word| u32::from_le_bytes([0, 1, 2, 3].map(|byte| (4 * word + byte) as u8)));
    assert_eq!(seen.lock().unwrap().iter().max(), Some(&(200, 200)));
}

#[test]
fn a_launch_tells_which_bytes_it_read_and_wrote() {
    let test = crate::harness::kernel(
        "ld.u32 %r0, [%own + 1024]; st.u32 [%own + 4096], %r0; red.add.u32 [%out], 1;",
    );
    let (device, outcome) = test.on(4, 96).words(2048).launch();
    outcome.unwrap();
    let accesses = device.last_accesses();
    let start = accesses.iter().map(|it| it.addresses.start).min().unwrap();
    let found: Vec<_> = accesses
        .iter()
        .map(|it| (it.addresses.start - start..it.addresses.end - start, it.is_write, it.is_strong))
        .collect();
    assert_eq!(found, [(1024..2560, false, false), (4096..5632, true, false), (0..4, true, true)]);
}
