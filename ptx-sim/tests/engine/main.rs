//! The simulator through its public interface, on small kernels with exact results.

mod asynchronous;
mod barriers;
mod bounds;
mod calls;
mod collectives;
mod cooperative;
mod device;
mod divergence;
mod faults;
mod harness;
mod integer;
#[cfg(feature = "launch-file")]
mod launch_file;
mod lifetimes;
mod malloc;
mod memory;
mod memory_model;
mod operands;
mod padding;
mod profile;
mod programmatic;
mod proxies;
mod race_property;
mod raced_loads;
mod races;
mod register_pool;
mod shortcuts;
#[cfg(feature = "launch-file")]
mod trace;
mod undefined;
mod undefined_property;
mod warnings;
mod watch;
