//! Reads a log of any length, and keeps only the pieces that a diagnosis can depend on: the first and the last that
//! have each known message, those with the last failure, and the two ends.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::RegexSet;

use super::rules::RULES;
use super::{failure, margins, numbers, scan};

/// A log up to this size is kept whole.
const WHOLE_BYTES: u64 = 1 << 20;
const PIECE_BYTES: u64 = 64 << 10;
/// A piece begins with so much of the one before it. The second half of that is searched again, so each message is
/// found whole in some piece, with its stack on either side.
const LEAD_BYTES: usize = 8 << 10;
const PIECES_AT_ONCE: usize = 32;
/// Further wordings of one sign count as one.
const MOST_WORDINGS: usize = 12;
/// No sign reaches across these characters.
const LEFT_OUT: &str = "\n/*/\n";

struct Piece {
    number: usize,
    /// It begins with `lead` bytes of the piece before it.
    text: String,
    lead: usize,
}

/// Why a piece is kept.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Reason {
    End,
    Failure,
    Complaint,
    /// The sign's number among all, and the words that it matched.
    Message(usize, Vec<u8>),
}

/// The first and the last piece for each reason.
#[derive(Default)]
struct Kept {
    pieces: HashMap<Reason, [Rc<Piece>; 2]>,
    /// How many wordings each sign has had.
    wordings: HashMap<usize, usize>,
}

pub fn of(mut source: impl Read + Send) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    if (source.by_ref().take(WHOLE_BYTES).read_to_end(&mut head)? as u64) < WHOLE_BYTES {
        return Ok(head);
    }
    let mut source = BufReader::new(head.chain(source));
    let mut kept = Kept::default();
    let mut pieces = next_pieces(&mut source, None)?;
    while let Some(last) = pieces.last() {
        let search = || pieces.par_iter().map(Piece::reasons).collect::<Vec<_>>();
        let (next, reasons) = rayon::join(|| next_pieces(&mut source, Some(last)), search);
        for (piece, reasons) in std::mem::replace(&mut pieces, next?).into_iter().zip(reasons) {
            kept.add(piece, reasons);
        }
    }
    Ok(kept.into_text().into_bytes())
}

fn next_pieces(source: &mut impl BufRead, after: Option<&Piece>) -> io::Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    while pieces.len() < PIECES_AT_ONCE
        && let Some(own) = next_lines(source)?
    {
        let before = pieces.last().or(after);
        let lead = before.map_or("", |before| last_lines(&before.text, LEAD_BYTES));
        let number = before.map_or(0, |before| before.number + 1);
        pieces.push(Piece { number, lead: lead.len(), text: [lead, &own].concat() });
    }
    Ok(pieces)
}

/// Each piece is decoded alone, since `>>` can add text in another encoding.
fn next_lines(source: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut bytes = Vec::with_capacity(PIECE_BYTES as usize + LEAD_BYTES);
    source.take(PIECE_BYTES).read_to_end(&mut bytes)?;
    source.take(PIECE_BYTES).read_until(b'\n', &mut bytes)?;
    // In UTF-16 a line's end has a second byte.
    if bytes.len() % 2 == 1 && source.fill_buf()?.first() == Some(&0) {
        source.take(1).read_to_end(&mut bytes)?;
    }
    Ok((!bytes.is_empty()).then(|| crate::text::decode(&bytes).into_owned()))
}

/// About so many bytes from the end, from the start of a line if one is near.
fn last_lines(text: &str, bytes: usize) -> &str {
    let tail = &text[text.floor_char_boundary(text.len().saturating_sub(bytes))..];
    tail.split_once('\n').filter(|(cut, _)| cut.len() < bytes / 4).map_or(tail, |(_, lines)| lines)
}

impl Piece {
    fn reasons(&self) -> BTreeSet<Reason> {
        // One pass tells of all three.
        static MENTIONS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new([numbers::NUMBER, failure::FAILURE, failure::COMPLAINT]).expect("each is tested")
        });
        let again = last_lines(&self.text[..self.lead], LEAD_BYTES / 2).len();
        let text = &self.text[self.lead - again..];
        let mentions = MENTIONS.matches(text);
        let [has_number, may_have_failure, has_complaint] = [0, 1, 2].map(|index| mentions.matched(index));
        let text = &if has_number { numbers::spelt_out(text) } else { text.into() }[..];

        let mut reasons = BTreeSet::from([Reason::End]);
        reasons.extend((may_have_failure && failure::last(text, 0).is_some()).then_some(Reason::Failure));
        reasons.extend(has_complaint.then_some(Reason::Complaint));
        let blanked = margins::blanked(text);
        for (form, runs) in scan::forms(text, blanked.as_deref()) {
            let signs = RULES.iter().flat_map(|(_, signs)| signs).enumerate();
            for (number, sign) in signs.filter_map(|(number, sign)| Some((number, sign.for_text_with(&runs)?))) {
                let wordings: BTreeSet<_> = sign.find_iter(&form.bytes).map(|found| found.as_bytes()).collect();
                reasons.extend(wordings.into_iter().map(|wording| Reason::Message(number, wording.to_vec())));
            }
        }
        reasons
    }
}

impl Kept {
    fn add(&mut self, piece: Piece, reasons: BTreeSet<Reason>) {
        let piece = Rc::new(piece);
        for mut reason in reasons {
            if !self.pieces.contains_key(&reason)
                && let Reason::Message(sign, wording) = &mut reason
            {
                let known = self.wordings.entry(*sign).or_default();
                *known += 1;
                if *known > MOST_WORDINGS {
                    wording.clear();
                }
            }
            self.pieces.entry(reason).or_insert_with(|| [Rc::clone(&piece), Rc::clone(&piece)])[1] = Rc::clone(&piece);
        }
    }

    fn into_text(self) -> String {
        let in_order: BTreeMap<_, _> = self.pieces.values().flatten().map(|piece| (piece.number, piece)).collect();
        let mut text = String::new();
        let mut next = 0;
        for (number, piece) in in_order {
            if number == next {
                text += &piece.text[piece.lead..];
            } else {
                text.extend([LEFT_OUT, &piece.text]);
            }
            next = number + 1;
        }
        text
    }
}
