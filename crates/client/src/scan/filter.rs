//! Shares the matching of a glob between the server and us.

use keyward_core::Glob;

/// What SCAN is given as its MATCH, and what its names must then still match.
#[derive(Default)]
pub struct Filter {
    pub on_server: Option<Vec<u8>>,
    pub here: Option<Glob>,
}

impl Filter {
    /// With `lists_all`, the server leaves out no name, so that the names can be held against its count.
    pub fn new(glob: &[u8], lists_all: bool) -> Self {
        let on_server = (!lists_all).then(|| quick_to_match(glob));
        let here = (on_server.as_deref() != Some(glob)).then(|| Glob::new(glob));
        Self { on_server, here }
    }
}

/// A glob that lets through all that this one does, and has nothing after its second star. Older servers backtrack
/// at every star, and can take minutes over one name.
fn quick_to_match(glob: &[u8]) -> Vec<u8> {
    if glob.iter().filter(|&&byte| byte == b'*').count() < 2 {
        return glob.into();
    }
    let (mut end, mut has_star) = (0, false);
    while let Some(&byte) = glob.get(end) {
        match byte {
            b'\\' => end += 1,
            // A star in a class is no star, so a class ends the part that is kept.
            b'[' => return [&glob[..end], b"*"].concat(),
            b'*' if has_star => return glob[..=end].into(),
            b'*' => has_star = true,
            _ => {}
        }
        end += 1;
    }
    glob.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_glob_is_short_and_loses_no_name() {
        assert_eq!(quick_to_match(b"a:*:b:*:c:*"), b"a:*:b:*");
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |bytes: &[u8]| Vec::from_iter((0..random.usize(..7)).map(|_| *random.choice(bytes).unwrap()));
        for _ in 0..20_000 {
            let (glob, name) = (text(b"ab***?[]\\"), text(b"aab*\\"));
            assert!(!Glob::new(&glob).matches(&name) || Glob::new(&quick_to_match(&glob)).matches(&name));
        }
    }
}
