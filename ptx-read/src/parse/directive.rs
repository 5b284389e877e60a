//! The directives of module scope.

use ptx_table::{Target, Version};

use super::lexer::{Kind, Token};
use super::{Checkpoint, Parsed, Parser, fail};
use crate::Linkage;

/// Architectures that ptxas still reads, although it compiles only for later ones.
const RETIRED: [&str; 18] = [
    "10", "11", "12", "13", "20", "21", "30", "32", "35", "37", "50", "52", "53", "60", "61", "62",
    "70", "72",
];

fn linkage(word: &str) -> Option<Linkage> {
    Some(match word {
        ".extern" => Linkage::Extern,
        ".visible" => Linkage::Visible,
        ".weak" => Linkage::Weak,
        ".common" => Linkage::Common,
        _ => return None,
    })
}

/// The target that `name` stands for, and the first version that knows it by that name.
fn architecture(name: &str) -> Result<(Target, Version), ptx_table::UnknownTarget> {
    let number = name.strip_prefix("sm_").or(name.strip_prefix("compute_")).unwrap_or_default();
    if RETIRED.contains(&number) {
        return Ok((Target::ALL[0], Version::new(1, 0)));
    }
    match number.strip_prefix("101") {
        Some(suffix) => format!("sm_110{suffix}").parse().map(|now| (now, Version::new(8, 6))),
        None => format!("sm_{number}").parse().map(|target: Target| (target, target.since())),
    }
    .or_else(|_| name.parse().map(|target: Target| (target, target.since())))
}

impl<'a> Parser<'a> {
    pub(super) fn directives(&mut self) {
        let start = self.token.span;
        if self.token.text != ".version" {
            let missing = match self.token.kind {
                Kind::End => fail(start, "the text is empty; a PTX module starts with `.version`"),
                _ => self.expected("`.version`, with which a PTX module starts"),
            };
            self.absorb(missing);
        }
        let mut has_target = false;
        while self.token.kind != Kind::End {
            let start = self.checkpoint();
            has_target |= self.token.text == ".target";
            if let Err(error) = self.directive() {
                // A first token that is no directive has been reported just above.
                if self.errors.last().is_none_or(|last| last.span != error.span) {
                    self.errors.push(*error);
                }
                self.skip_directive(start);
            }
        }
        if let (false, Some(version)) = (has_target, self.module.version_span) {
            self.report(version, "`.target` must follow `.version`");
        }
        self.check_aliases();
    }

    fn directive(&mut self) -> Parsed {
        match self.token.text {
            ".version" => self.version(),
            ".target" => self.target(),
            ".address_size" => self.address_size(),
            ".file" => self.file(),

            ".section" => self.section(),
            ".nv_intermediate_source_section" => self.intermediate_source(),
            ".pragma" => self.pragma(),
            ".alias" => self.alias(),

            _ => {
                let linkage = self.linkage();
                match self.token.text {
                    ".entry" | ".func" => self.function_directive(linkage),
                    _ if self.at_declaration() => self.declarations(linkage),
                    _ => self.expected("a kernel, a function, a variable or a directive"),
                }
            }
        }
    }

    pub(super) fn linkage(&mut self) -> Linkage {
        let found = linkage(self.token.text);
        if found.is_some() {
            self.advance();
        }
        found.unwrap_or_default()
    }

    /// Goes from the start of a bad directive to the next one, past any body that it has.
    fn skip_directive(&mut self, start: Checkpoint<'a>) {
        if self.token.kind == Kind::End {
            return;
        }
        let error = self.token.span.start;
        self.rewind(start);
        let mut depth = 0_usize;
        while self.token.kind != Kind::End {
            let passed = self.advance();
            depth = (depth + usize::from(passed.is(b'{'))).saturating_sub(passed.is(b'}').into());
            let word = self.token.text;
            let begins = linkage(word).is_some() || matches!(word, ".entry" | ".func" | ".section");
            let follows = self.starts_line() || passed.is(b';') || passed.is(b'}');
            let may_begin = self.token.kind == Kind::Dotted && !matches!(word, ".param" | ".reg");
            let ended = passed.is(b';') || passed.is(b'}') || is_one_line(start.1);
            if follows
                && self.token.span.start >= error
                && (begins || depth == 0 && ended && may_begin)
            {
                return;
            }
        }
    }

    fn version(&mut self) -> Parsed {
        let directive = self.advance();
        let Token { text, span, .. } = self.expect_kind(Kind::Number, "a version such as 9.0")?;
        if self.module.version_span.is_some() {
            return fail(directive.span, "a module has only one `.version`");
        }
        self.module.version = text.parse().or_else(|why: String| fail(span, why))?;
        self.module.version_span = Some(span);
        Ok(())
    }

    fn target(&mut self) -> Parsed {
        let directive = self.advance();
        if !self.module.functions.is_empty() || !self.module.variables.is_empty() {
            self.report(directive.span, "`.target` must come before every declaration");
        }
        for word in self.list(|this| this.expect_kind(Kind::Name, "a target such as `sm_90`"))? {
            self.independent_samplers |= word.text == "texmode_independent";
            if !matches!(word.text, "texmode_unified" | "texmode_independent" | "debug") {
                let (target, since) =
                    architecture(word.text).or_else(|why| fail(word.span, why.to_string()))?;
                self.module.target = target;
                self.module.target_directive = Some((word.span, since));
            }
        }
        match self.module.target_directive {
            Some(_) => Ok(()),
            None => fail(directive.span, "`.target` needs an architecture, such as `sm_90`"),
        }
    }

    fn address_size(&mut self) -> Parsed {
        self.advance();
        match self.literal::<u64>("an address size")? {
            64 => Ok(()),
            _ => fail(self.previous, "`.address_size` must be 64"),
        }
    }

    /// Pragmas only advise the optimiser, so none is kept.
    pub(super) fn pragma(&mut self) -> Parsed {
        self.advance();
        let pragmas = self.list(|this| this.expect_kind(Kind::String, "a string"))?;
        if self.current.is_some() && pragmas.iter().any(|pragma| pragma.text == "\"nounroll\"") {
            let function = self.function();
            function.never_unrolled.push(function.statements.len() as u32);
        }
        self.end_statement()
    }
}

/// Whether a directive that starts with `first` has no `;` or body to end it.
pub(super) fn is_one_line(first: Token<'_>) -> bool {
    matches!(
        first.text,
        ".version" | ".target" | ".address_size" | ".file" | ".loc" | ".loc_intermediate"
    )
}
