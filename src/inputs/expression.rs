//! Sizes that an exporter wrote as arithmetic on others, such as `past_length + 1` or `(height//2) - 1`.

use exmex::prelude::*;
use exmex::{BinOp, MakeOperators, Operator};

use crate::text::pattern;

/// A longer expression is refused, because the parser recurses.
const LONGEST: usize = 300;

pub struct Expression {
    /// The names of the sizes in it.
    pub terms: Vec<String>,
    parsed: FlatEx<f64, Arithmetic>,
}

#[derive(Debug, Clone)]
struct Arithmetic;

impl MakeOperators<f64> for Arithmetic {
    fn make<'a>() -> Vec<Operator<'a, f64>> {
        let at = |prio, apply| BinOp { apply, prio, is_commutative: false };
        vec![
            Operator::make_bin("+", at(1, |a, b| a + b)),
            Operator::make_bin_unary("-", at(1, |a, b| a - b), |a| -a),
            Operator::make_bin("*", at(2, |a, b| a * b)),
            Operator::make_bin("/", at(2, |a, b| a / b)),
            Operator::make_bin("//", at(2, |a, b| (a / b).floor())),
            Operator::make_bin("%", at(2, f64::rem_euclid)),
            Operator::make_bin("**", at(3, f64::powf)),
            Operator::make_bin("min", at(0, f64::min)),
            Operator::make_bin("max", at(0, f64::max)),
            Operator::make_unary("floor", f64::floor),
            Operator::make_unary("ceil", f64::ceil),
            Operator::make_unary("ceiling", f64::ceil),
        ]
    }
}

impl Expression {
    /// Parses an expression, or gives `None` for a plain name. `is_name` tells `total-past` from `batch-size`.
    pub fn parse(text: &str, is_name: impl Fn(&str) -> bool) -> Option<Self> {
        // Braces mark a variable, whatever letters it has.
        let marked = pattern!(r"([A-Za-z_][\w.]*)(\s*\()?").replace_all(text, |found: &regex::Captures| {
            if found.get(2).is_some() { found[0].to_lowercase() } else { format!("{{{}}}", &found[1]) }
        });
        if text.len() > LONGEST {
            return None;
        }
        let parsed = FlatEx::<f64, Arithmetic>::parse(&marked).ok()?;
        let terms = parsed.var_names().to_vec();
        let is_plainly_one = pattern!(r"[+*/%(]| - ").is_match(text);
        (is_plainly_one || (text.contains('-') && terms.iter().all(|term| is_name(term))))
            .then_some(Self { terms, parsed })
    }

    /// `terms` are in the order of [`Expression::terms`].
    pub fn value(&self, terms: &[usize]) -> Option<usize> {
        let value = self.parsed.eval(&terms.iter().map(|&size| size as f64).collect::<Vec<_>>()).ok()?;
        (value >= 0.0).then_some(value as usize)
    }
}
