//! The calls that calibrate a variant and judge a candidate: one for each image, or else for each set of inputs.

use std::path::PathBuf;

use crate::model::Feed;

/// Fewer are not split into some that calibrate and some that judge.
pub const ENOUGH: usize = 20;

#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// Its index among the images, or else among the sets of inputs.
    pub index: usize,
    pub set: &'a Vec<Feed>,
    pub image: Option<&'a PathBuf>,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Judges,
    Calibrates,
    /// There are no others.
    Both,
}

impl Role {
    /// Gives each of so many samples its use. A quarter calibrate, from all over the list, so that each class has its
    /// part.
    pub fn share_out(count: usize, calibrates: bool) -> Vec<Self> {
        if !calibrates || count < ENOUGH {
            return vec![if calibrates { Self::Both } else { Self::Judges }; count];
        }
        let calibrating = (count / 4).clamp(8, 100);
        let mut roles = vec![Self::Judges; count];
        for index in 0..calibrating {
            roles[(2 * index + 1) * count / (2 * calibrating)] = Self::Calibrates;
        }
        roles
    }

    pub fn judges(self) -> bool {
        self != Self::Calibrates
    }

    pub fn calibrates(self) -> bool {
        self != Self::Judges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_calibrates_from_all_over_the_list() {
        let chosen = |count: usize| {
            let roles = Role::share_out(count, true);
            (0..count).filter(|&index| roles[index].calibrates()).collect::<Vec<_>>()
        };
        assert_eq!([0, 19, 20, 60, 5000].map(|count| chosen(count).len()), [0, 19, 8, 15, 100]);
        assert_eq!(chosen(32), [2, 6, 10, 14, 18, 22, 26, 30]);
    }
}
