//! What an author can get wrong in `export!` that rustc cannot see. A program can use the macro only
//! once, so these libraries are made of its parts.

use tir::library::{Swizzle, TileShape};
use tir::prelude::*;
use tir::runtime::export::ErrorKind;
use tir::runtime::export::expanded::{Group, Library, Tile};

fn module() -> tir::Result<Module> {
    let module = ModuleBuilder::new();
    module.exposed("copy", |k| _ = k.param::<TensorMapPtr>("source"));
    module.exposed("last_error", |_| {});
    module.finish()
}

fn tile(parameter: &'static str) -> Vec<Tile> {
    vec![Tile::new(parameter, TileShape::<f32>::new(4, 8, Swizzle::None))]
}

macro_rules! header {
    ($name:literal, $tiles:expr) => {
        Library::new("demo", || vec![Group::new(module).exposed($name, "", $tiles).finish()])
            .header()
    };
}

#[test]
fn a_mistake_in_the_list_is_named() {
    assert!(header!("copy", tile("\"source\"")).unwrap().contains("const tir_tensor *source_"));
    let mistakes = [
        (header!("cpy", vec![]), "no function `cpy`; there is `copy`"),
        (header!("copy", vec![]), "export it as `exposed copy(source = SHAPE)`"),
        (header!("copy", tile("sorce")), "`copy` has no tensor map `sorce`"),
        (header!("r#move", vec![]), "C cannot name `r#move`"),
        (header!("last_error", vec![]), "the header has its own `demo_last_error`"),
    ];
    for (header, expected) in mistakes {
        let error = header.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(error.kind(), ErrorKind::Runtime);
    }
}
