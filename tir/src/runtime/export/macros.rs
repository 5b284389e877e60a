//! The macro that lists a library's functions and defines their symbols.

/// Exports functions from a `cdylib`, to C and in the ABI of apache-tvm-ffi.
///
/// ```
/// use tir::prelude::*;
/// use tir::runtime::Program;
/// use tir::runtime::export::{Result, TensorView};
///
/// fn module() -> tir::Result<Module> {
///     Module::build("fill", |k| {
///         let x = k.param::<Ptr<f32>>("x");
///         let value = k.param::<Reg<f32>>("value");
///         let n = k.param::<Reg<u32>>("n");
///         k.device_entry(Launch::new(n, 1), || (x + k.global_index()).store(value));
///     })
/// }
///
/// fn fill_all(program: &Program, x: TensorView, value: f32) -> Result<()> {
///     program.call("fill", (x.array::<f32>()?, value, x.count::<u32>()?))?;
///     Ok(())
/// }
///
/// tir::export! {
///     library demo;
///
///     from module {
///         exposed fill;
///         /// Sets every element of `x`.
///         fn fill_all(x, value = 0.0);
///     }
/// }
/// # fn main() { assert!(header().unwrap().contains("int demo_fill_all(")); }
/// ```
///
/// | Line | Meaning |
/// |---|---|
/// | `library NAME;` | What the names of the C functions start with |
/// | `from SOURCE { … }` | A function that gives a `Module`, perhaps for a `Target`, or that makes a [`PerStream`](crate::runtime::export::PerStream) from a `&Device`. There may be several |
/// | `exposed NAME;` | An exposed function of the module, with its own parameters |
/// | `exposed NAME(map = TILE, …);` | The same, with the [`TileShape`](crate::library::TileShape) of each tensor map |
/// | `fn NAME(a, b = DEFAULT, …);` | A Rust function, which takes what the source gave and then these parameters |
///
/// It also defines `pub fn header()`, which gives the C header. Use it once in a library.
///
/// On a GPU, a kernel runs unchecked. Whoever calls the library makes the promise of
/// [`Device::gpu`](crate::runtime::Device::gpu).
#[macro_export]
macro_rules! export {
    (
        library $library:ident;
        $(from $source:path {
            $($(#[doc = $doc:literal])* $kind:ident $name:ident $(($($list:tt)*))?;)*
        })*
    ) => {
        static __TIR_LIBRARY: $crate::runtime::export::expanded::Library =
            $crate::runtime::export::expanded::Library::new(stringify!($library), || {
                ::std::vec![$({
                    let group = $crate::runtime::export::expanded::Group::new($source);
                    $(let group = $crate::__export_function!(
                        group, concat!($($doc, "\n"),*), $kind $name($($($list)*)?)
                    );)*
                    group.finish()
                }),*]
            });

        /// The C header of this library.
        #[allow(dead_code)]
        pub fn header() -> $crate::runtime::export::Result<::std::string::String> {
            __TIR_LIBRARY.header()
        }

        const _: () = {
            use ::std::ffi::{c_char, c_int, c_void};
            use $crate::runtime::export::expanded::{self, Any, CPlace, CValue};

            #[unsafe(export_name = concat!(stringify!($library), "_tir_call"))]
            unsafe extern "C" fn call(
                name: *const c_char,
                place: CPlace,
                values: *mut CValue,
                count: usize,
                room: usize,
            ) -> c_int {
                // SAFETY: the header's functions make these arguments.
                unsafe { expanded::call_from_c(&__TIR_LIBRARY, name, place, values, count, room) }
            }

            #[unsafe(export_name = concat!(stringify!($library), "_last_error"))]
            extern "C" fn last_error() -> *const c_char {
                expanded::last_error()
            }

            #[unsafe(no_mangle)]
            extern "C" fn tir_export_header(text: &mut *const c_char) -> c_int {
                expanded::header_for_c(&__TIR_LIBRARY, text)
            }

            $($(const _: () = {
                const NAME: &str = stringify!($name);

                #[unsafe(export_name = concat!("__tvm_ffi_", stringify!($name)))]
                unsafe extern "C" fn call(
                    _: *mut c_void,
                    arguments: *const Any,
                    count: i32,
                    result: *mut Any,
                ) -> c_int {
                    // SAFETY: the ABI asks the same of the caller.
                    unsafe { expanded::call_from_tvm(&__TIR_LIBRARY, NAME, arguments, count, result) }
                }

                #[unsafe(export_name = concat!("__tvm_ffi__doc_", stringify!($name)))]
                unsafe extern "C" fn doc(_: *mut c_void, _: *const Any, _: i32, result: *mut Any) -> c_int {
                    // SAFETY: the ABI asks the same of the caller.
                    unsafe { expanded::doc_for_tvm(&__TIR_LIBRARY, NAME, result) }
                }
            };)*)*
        };
    };
}

/// Adds one line of [`export!`] to its group.
#[doc(hidden)]
#[macro_export]
macro_rules! __export_function {
    ($group:ident, $doc:expr, exposed $name:ident($($map:tt = $tile:expr),* $(,)?)) => {
        $group.exposed(
            stringify!($name),
            $doc,
            ::std::vec![$($crate::runtime::export::expanded::Tile::new(stringify!($map), $tile)),*],
        )
    };
    ($group:ident, $doc:expr, fn $name:ident($($parameter:ident $(= $default:expr)?),* $(,)?)) => {
        $group.written(
            stringify!($name),
            $doc,
            || {
                // A parameter may have the function's name.
                let function = $name;
                $(let $parameter = $crate::runtime::export::expanded::Slot::new(stringify!($parameter));)*
                let result = $crate::runtime::export::expanded::results_of(|loaded| {
                    function(loaded, $($parameter.argument()),*)
                });
                (::std::vec![$($parameter$(.or($default))?.declared()),*], result)
            },
            |loaded, _arguments| {
                let function = $name;
                $(let $parameter = _arguments.take();)*
                function(loaded, $($parameter),*)
            },
        )
    };
}
