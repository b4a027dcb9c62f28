//! Stand-ins for `for` and `?`, which a `const fn` cannot use. They make no calls, because rustc interprets
//! constants and a call is the dearest thing that it does.

/// `for $item in $slice`, or with `$index` also `.enumerate()`.
macro_rules! each {
    ($item:ident, $slice:expr, $body:block) => {
        let mut rest: &[_] = $slice;
        while let [$item, tail @ ..] = rest {
            rest = tail;
            $body
        }
    };
    ($index:ident, $item:ident, $slice:expr, $body:block) => {
        let mut next = 0;
        each!($item, $slice, {
            let $index: usize = next;
            next += 1;
            $body
        });
    };
}

/// `for $index in 0..$end`.
macro_rules! range {
    ($index:ident, $end:expr, $body:block) => {
        let (mut next, end): (usize, usize) = (0, $end);
        while next < end {
            let $index = next;
            next += 1;
            $body
        }
    };
}

/// Visits the functions of a node: its own, its routers and its handler.
macro_rules! bodies {
    ($body:ident, $node:expr, $block:block) => {
        let mut routers = $node.routers;
        let (mut own, mut handler) = (Some(&$node.body), $node.handler);
        loop {
            let $body = if let Some(body) = own {
                own = None;
                body
            } else if let [router, tail @ ..] = routers {
                routers = tail;
                router
            } else if let Some(body) = handler {
                handler = None;
                body
            } else {
                break;
            };
            $block
        }
    };
}

/// Visits the links that leave a vertex of the net, in the order in which they were made.
macro_rules! outgoing {
    ($link:ident, $net:expr, $vertex:expr, $body:block) => {
        let mut next = $net.vertices[$vertex].first_out;
        while next != NONE {
            let $link = &$net.links[next];
            next = $link.next_out;
            $body
        }
    };
}

/// Visits the links that enter a vertex of the net, the newest first.
macro_rules! incoming {
    ($link:ident, $net:expr, $vertex:expr, $body:block) => {
        let mut next = $net.vertices[$vertex].first_in;
        while next != NONE {
            let $link = &$net.links[next];
            next = $link.next_in;
            $body
        }
    };
}

/// Returns a rule's finding, if it has one.
macro_rules! check {
    ($rule:expr) => {
        if let Some(finding) = $rule {
            return Some(finding);
        }
    };
}

pub(crate) use {bodies, each};
