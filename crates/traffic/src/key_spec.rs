//! Where a command's keys are, as COMMAND describes it.

use keyward_client::Value;

use crate::line::Line;

#[derive(Clone)]
pub struct KeySpec {
    begin: Begin,
    find: Find,
    pub is_write: bool,
}

#[derive(Clone)]
enum Begin {
    At(usize),
    /// The search starts at this word; if that is negative, it runs back from the end.
    After(String, isize),
}

#[derive(Clone, Copy)]
enum Find {
    /// `last` counts from the first key or, if negative, from the end. One in `share` of the words left are keys.
    Range {
        last: isize,
        step: usize,
        share: usize,
    },
    Counted {
        count_at: usize,
        first: usize,
        step: usize,
    },
}

const ONE: Find = Find::Range { last: 0, step: 1, share: 0 };

impl KeySpec {
    /// The specs of one row of COMMAND's reply.
    pub fn of_command(name: &str, row: &[Value], is_write: bool) -> Vec<Self> {
        let given = row.get(8).map_or(&[][..], Value::items);
        // Only SORT's own code knows where its destination is.
        if given.is_empty() || name == "sort" {
            return Self::undescribed(name)
                .or_else(|| Some(vec![Self::by_position(row, is_write)?]))
                .unwrap_or_default();
        }
        let specs = given.iter().filter(|spec| !has_flag(spec.field("flags"), "not_key"));
        let is_source = |spec: &Value| given.len() > 1 && has_flag(spec.field("flags"), "RO");
        specs.filter_map(|spec| Self::described(spec, is_write && !is_source(spec))).collect()
    }

    fn described(spec: &Value, is_write: bool) -> Option<Self> {
        let (begin, find) = (spec.field("begin_search")?.field("spec")?, spec.field("find_keys")?.field("spec")?);
        let begin = match begin.field("index") {
            Some(index) => Begin::At(index.number()?),
            None => Begin::After(begin.field("keyword")?.text()?.into(), begin.field("startfrom")?.number()?),
        };
        let number = |name| find.field(name)?.number::<usize>();
        let step = number("keystep")?.max(1);
        let find = match find.field("lastkey") {
            Some(last) => Find::Range { last: last.number()?, step, share: number("limit")? },
            None => Find::Counted { count_at: number("keynumidx")?, first: number("firstkey")?, step },
        };
        Some(Self { begin, find, is_write })
    }

    /// From the first key, last key and step, which is all that Redis 6.2 tells.
    fn by_position(row: &[Value], is_write: bool) -> Option<Self> {
        let number = |column: usize| row.get(column)?.number::<isize>();
        let (first, last, step) = (number(3).filter(|&first| first > 0)?, number(4)?, number(5)?.max(1) as usize);
        let find = Find::Range { last: if last < 0 { last } else { (last - first).max(0) }, step, share: 0 };
        Some(Self { begin: Begin::At(first as usize), find, is_write })
    }

    /// The commands of Redis 6.2 whose keys move, or which read some keys and write others.
    fn undescribed(name: &str) -> Option<Vec<Self>> {
        let read = |begin, find| Self { begin, find, is_write: false };
        let write = |begin, find| Self { begin, find, is_write: true };
        let after = |keyword: &str, from| Begin::After(keyword.into(), from);
        let rest = |share| Find::Range { last: -1, step: 1, share };
        let counted = Find::Counted { count_at: 0, first: 1, step: 1 };
        Some(match name {
            "zunion" | "zinter" | "zdiff" => vec![read(Begin::At(1), counted)],
            "zunionstore" | "zinterstore" | "zdiffstore" => vec![write(Begin::At(1), ONE), read(Begin::At(2), counted)],
            "sunionstore" | "sinterstore" | "sdiffstore" | "pfmerge" => {
                vec![write(Begin::At(1), ONE), read(Begin::At(2), rest(0))]
            }
            "zrangestore" | "geosearchstore" => vec![write(Begin::At(1), ONE), read(Begin::At(2), ONE)],
            "bitop" => vec![write(Begin::At(2), ONE), read(Begin::At(3), rest(0))],
            "copy" => vec![read(Begin::At(1), ONE), write(Begin::At(2), ONE)],
            "xread" => vec![read(after("streams", 1), rest(2))],
            "xreadgroup" => vec![write(after("streams", 4), rest(2))],
            "memory" => vec![read(after("usage", 1), ONE)],
            "sort" => vec![read(Begin::At(1), ONE), write(after("store", 2), ONE)],
            "georadius" | "georadiusbymember" => {
                vec![read(Begin::At(1), ONE), write(after("store", 5), ONE), write(after("storedist", 5), ONE)]
            }
            _ => return None,
        })
    }

    /// The indexes of the words that are keys.
    #[inline]
    pub fn positions(&self, line: &Line<'_>) -> impl Iterator<Item = usize> + use<> {
        let (first, end, step) = self.span(line).filter(|&(_, end, _)| end <= line.word_count()).unwrap_or((0, 0, 1));
        (first..end).step_by(step)
    }

    #[inline]
    fn span(&self, line: &Line<'_>) -> Option<(usize, usize, usize)> {
        let words = line.word_count();
        let first = match &self.begin {
            Begin::At(index) => *index,
            Begin::After(keyword, from @ 0..) => (*from as usize..words).find(|&at| line.has(at, keyword))? + 1,
            Begin::After(keyword, from) => {
                (1..=words.checked_add_signed(*from)?).rfind(|&at| line.has(at, keyword))? + 1
            }
        };
        Some(match self.find {
            Find::Range { last: last @ 0.., step, .. } => {
                (first, first.checked_add_signed(last)?.checked_add(1)?, step)
            }
            Find::Range { last, step, share } => {
                (first, (first + words.checked_sub(first)? / share.max(1) + 1).checked_add_signed(last)?, step)
            }
            Find::Counted { count_at, first: offset, step } => {
                let count: usize = str::from_utf8(line.word(first + count_at)).ok()?.parse().ok()?;
                (first + offset, count.checked_sub(1)?.checked_mul(step)?.checked_add(first + offset + 1)?, step)
            }
        })
    }
}

pub fn has_flag(flags: Option<&Value>, flag: &str) -> bool {
    flags.is_some_and(|flags| flags.items().iter().any(|given| given.text() == Some(flag)))
}
