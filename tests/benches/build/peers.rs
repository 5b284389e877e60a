//! The same workloads in the Rust peers. Neither has address offsets, so each access has an `add`.

use kaio_core::emit::{Emit, PtxWriter};
use kaio_core::instr::{ArithOp, CmpOp, ControlOp, MemoryOp};
use kaio_core::ir::Operand::{ImmF32, ImmU32, ImmU64, Reg, SharedAddr};
use kaio_core::ir::PtxInstruction::{Arith, Control, Cvt, Memory, Mov};
use kaio_core::ir::{
    Operand, PtxKernel, PtxModule, PtxParam, Register, RegisterAllocator, SharedDecl, SpecialReg,
};
use kaio_core::types::PtxType::{self, F16, F32, Pred, U32, U64};

struct Kaio {
    kernel: PtxKernel,
    registers: RegisterAllocator,
    tid: Register,
    p: Register,
    address: Register,
}

impl Kaio {
    fn new() -> Self {
        let mut kernel = PtxKernel::new("k");
        let mut registers = RegisterAllocator::new();
        let [tid, p, address] = [U32, Pred, U64].map(|ty| registers.alloc(ty));
        kernel.push(Mov { dst: tid, src: Operand::SpecialReg(SpecialReg::TidX), ty: U32 });
        kernel.push(Control(ControlOp::SetP {
            dst: p,
            cmp_op: CmpOp::Lt,
            lhs: Reg(tid),
            rhs: ImmU32(16),
            ty: U32,
        }));
        Self { kernel, registers, tid, p, address }
    }

    /// A pointer parameter, moved to this thread's element.
    fn element(&mut self, name: &str, ty: PtxType, size: u32) -> Register {
        let base = self.registers.alloc(U64);
        let offset = self.address;
        self.kernel.add_param(PtxParam::pointer(name, ty));
        self.kernel.push(Memory(MemoryOp::LdParam {
            dst: base,
            param_name: name.to_owned(),
            ty: U64,
        }));
        self.kernel.push(Arith(ArithOp::MulWide {
            dst: offset,
            lhs: Reg(self.tid),
            rhs: ImmU32(size),
            src_ty: U32,
        }));
        self.kernel.push(Arith(ArithOp::Add {
            dst: base,
            lhs: Reg(base),
            rhs: Reg(offset),
            ty: U64,
        }));
        base
    }

    fn offset(&mut self, base: Register, bytes: u32) -> Register {
        self.kernel.push(Arith(ArithOp::Add {
            dst: self.address,
            lhs: Reg(base),
            rhs: ImmU64(bytes.into()),
            ty: U64,
        }));
        self.address
    }

    fn finish(mut self) -> String {
        self.kernel.push(Control(ControlOp::Ret));
        self.kernel.set_registers(self.registers.into_allocated());
        let mut module = PtxModule::new("sm_100");
        let mut writer = PtxWriter::new();
        module.add_kernel(self.kernel);
        module.validate().unwrap();
        module.emit(&mut writer).unwrap();
        writer.finish()
    }
}

pub fn kaio_chain(groups: u32) -> String {
    let mut k = Kaio::new();
    let source = k.element("in", F32, 4);
    let target = k.element("out", F16, 2);
    let [x, acc, s, half] = [F32, F32, F32, F16].map(|ty| k.registers.alloc(ty));
    k.kernel.push(Mov { dst: acc, src: ImmF32(0.0), ty: F32 });
    for i in 0..groups {
        let addr = k.offset(source, 128 * i);
        k.kernel.push(Memory(MemoryOp::LdGlobal { dst: x, addr, ty: F32 }));
        k.kernel.push(Arith(ArithOp::Fma { dst: acc, a: Reg(x), b: Reg(x), c: Reg(acc), ty: F32 }));
        k.kernel.push(Control(ControlOp::ShflSyncBfly {
            dst: s,
            src: acc,
            lane_mask: ImmU32(1 << (i % 5)),
            c: 31,
            mask: u32::MAX,
        }));
        k.kernel.push(Cvt { dst: half, src: s, dst_ty: F16, src_ty: F32 });
        let addr = k.offset(target, 64 * i);
        k.kernel.push(Memory(MemoryOp::StGlobalPred {
            addr,
            src: half,
            ty: F16,
            pred: k.p,
            negate: false,
        }));
    }
    k.finish()
}

/// kaio-core cannot guard a shared load or an `ex2`, so a branch goes round them.
pub fn kaio_gamma() -> String {
    let mut k = Kaio::new();
    let source = k.element("in", F32, 4);
    let target = k.element("out", F32, 4);
    let [low, high, a, b, g] = [U32, U32, F32, F32, F32].map(|ty| k.registers.alloc(ty));
    k.kernel.add_shared_decl(SharedDecl { name: "s".to_owned(), align: 4, size_bytes: 256 });
    k.kernel.push(Mov { dst: low, src: SharedAddr("s".to_owned()), ty: U32 });
    k.kernel.push(Arith(ArithOp::Mad {
        dst: low,
        a: Reg(k.tid),
        b: ImmU32(4),
        c: Reg(low),
        ty: U32,
        mode: kaio_core::instr::MadMode::Lo,
    }));
    k.kernel.push(Arith(ArithOp::Add { dst: high, lhs: Reg(low), rhs: ImmU32(128), ty: U32 }));
    for (bytes, shared) in [(0, low), (128, high)] {
        let addr = k.offset(source, bytes);
        k.kernel.push(Memory(MemoryOp::LdGlobal { dst: a, addr, ty: F32 }));
        k.kernel.push(Memory(MemoryOp::StShared { addr: shared, src: a, ty: F32 }));
    }
    let rest = [
        Control(ControlOp::BarSync { barrier_id: 0 }),
        Mov { dst: g, src: ImmF32(0.0), ty: F32 },
        Control(ControlOp::BraPred { pred: k.p, target: "done".to_owned(), negate: true }),
        Memory(MemoryOp::LdShared { dst: a, addr: low, ty: F32 }),
        Memory(MemoryOp::LdShared { dst: b, addr: high, ty: F32 }),
        Arith(ArithOp::Sub { dst: g, lhs: Reg(a), rhs: Reg(b), ty: F32 }),
        Arith(ArithOp::Ex2 { dst: g, src: Reg(g) }),
        kaio_core::ir::PtxInstruction::Label("done".to_owned()),
        Memory(MemoryOp::StGlobal { addr: target, src: g, ty: F32 }),
    ];
    rest.into_iter().for_each(|instruction| k.kernel.push(instruction));
    k.finish()
}

/// oxicuda-ptx has no guarded store, so that one instruction is text.
pub fn oxicuda_chain(groups: u32) -> String {
    use oxicuda_ptx::ir::{ImmValue, Operand, PtxType, ShflMode};
    let builder = oxicuda_ptx::KernelBuilder::new("k").target(oxicuda_ptx::SmVersion::Sm100);
    let builder = builder.param("in", PtxType::U64).param("out", PtxType::U64).body(move |b| {
        let tid = b.thread_id_x();
        let input = b.load_param_u64("in");
        let output = b.load_param_u64("out");
        let mut source = b.byte_offset_addr(input, tid.clone(), 4);
        let target = b.byte_offset_addr(output, tid.clone(), 2);
        let p = b.alloc_reg(PtxType::Pred);
        let step = b.alloc_reg(PtxType::U64);
        let mut acc = b.mov_imm_f32(0.0);
        b.raw_ptx(&format!("setp.lt.u32 {p}, {tid}, 16; mov.u64 {step}, 128;"));
        for i in 0..groups {
            let x = b.load_global_f32(source.clone());
            acc = b.fma_f32(x.clone(), x, acc);
            let s = b
                .shfl_sync(
                    ShflMode::Bfly,
                    &acc,
                    Operand::Immediate(ImmValue::U32(1 << (i % 5))),
                    32,
                )
                .unwrap();
            let half = b.cvt_f32_to_f16(s);
            b.raw_ptx(&format!("@{p} st.global.b16 [{target}+{}], {half};", 64 * i));
            source = b.add_u64(source, step.clone());
        }
        b.ret();
    });
    builder.build().unwrap()
}
