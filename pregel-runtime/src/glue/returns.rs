//! Turns what a function returns into effects. Traits decide, and not syntax, so type aliases work.
//! `Slots` is a tuple of [`To`] and [`Go`]. `Form` is inferred, and tells the impls apart.

use std::marker::PhantomData;

use super::{Channel, Folds, Inner, Wired};
use crate::channel::{Change, Overwrite};
use crate::engine::Effects;
use crate::error::BoxError;
use crate::task::{Fault, Out};
use crate::wiring::{Body, ChannelId, Picks, Read, Write};

/// The channel of graph `G` that has the key `K`.
pub struct To<G, K>(PhantomData<(G, K)>);
/// The targets of function `N`.
pub struct Go<G, N>(PhantomData<(G, N)>);

/// The enum of one function's targets.
pub trait Routes<G> {
    fn put(self, out: &mut Out<'_, '_>);
}

impl<G: Channel<K>, K> To<G, K> {
    pub const REQUIRED: Read = Read { channel: G::INDEX, required: true };
    pub const OPTIONAL: Read = Read { channel: G::INDEX, required: false };
}

pub trait Returns<Slots, Form>: Sized {
    /// What the type says of the function.
    const BODY: Body<'static>;
    fn put(self, out: &mut Out<'_, '_>) -> Result<(), Fault>;

    /// The same, for what a [`Sieve`](super::Sieve) gave.
    #[inline]
    fn put_sifted(sifted: Result<Self, BoxError>, out: &mut Out<'_, '_>) -> Result<(), Fault> {
        sifted.map_err(Fault::Failed)?.put(out)
    }
}

/// [`Returns`] under several names, each with the message for one shape of attribute. `N` is the function, and `W` the
/// write types of its channels `C`.
macro_rules! checks {
    ($($name:ident: $message:tt, $note:tt;)*) => {$(
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "its return type does not fit",
            note = $note,
            note = "a `Result` may go around it all, if its error converts into `Box<dyn Error + Send + Sync>`"
        )]
        pub trait $name<Slots, Form, N, W, C>: Returns<Slots, Form> {}

        #[diagnostic::do_not_recommend]
        impl<R: Returns<Slots, Form>, Slots, Form, N, W, C> $name<Slots, Form, N, W, C> for R {}
    )*};
}

checks! {
    ReturnsNothing: "`{N}` returns `{Self}`, but its attribute names no channel to write it to",
        "add one, as in `#[node(write = \"channel\")]`, or return nothing";
    ReturnsGoto: "`{N}` returns `{Self}`, but it has targets, so it must return a `Goto`",
        "return `Goto`, `Option<Goto>` or `Vec<Goto>`";
    ReturnsWrite: "`{N}` returns `{Self}`, but a write to channel `{C}` is a `{W}`",
        "return `{W}`, an `Option` of it to skip the write, or an `Overwrite` if the channel is a reducer";
    ReturnsWrites: "`{N}` returns `{Self}`, but its writes to channels `{C}` are `{W}`",
        "return one value for each name in `write`, in that order; an `Option` around a value skips its write";
    ReturnsWritesAndGoto: "`{N}` returns `{Self}`, but it must return `{W}` for `{C}` and then a `Goto`",
        "return a tuple of one value for each name in `write`, in that order, with the `Goto` last";
}

pub struct Plain<Form>(PhantomData<Form>);
pub struct Fallible<Form>(PhantomData<Form>);
pub struct Maybe<Form>(PhantomData<Form>);

impl<V: Values<Slots, Form>, Slots, Form> Returns<Slots, Plain<Form>> for V {
    const BODY: Body<'static> = V::BODY;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) -> Result<(), Fault> {
        Values::put(self, out);
        Ok(())
    }
}

impl<V: Values<Slots, Form>, E: Into<BoxError>, Slots, Form> Returns<Slots, Fallible<Form>> for Result<V, E> {
    const BODY: Body<'static> = V::BODY;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) -> Result<(), Fault> {
        self.map(|values| values.put(out)).map_err(|error| Fault::Failed(error.into()))
    }
}

/// One value for each slot.
pub trait Values<Slots, Form> {
    const BODY: Body<'static>;
    fn put(self, out: &mut Out<'_, '_>);
}

impl Values<(), ()> for () {
    const BODY: Body<'static> = Body::EMPTY;

    fn put(self, _: &mut Out<'_, '_>) {}
}

impl<V: Fills<Slot, Form>, Slot, Form> Values<(Slot,), (Form,)> for V {
    const BODY: Body<'static> = body(&[V::WRITE], V::PICKS, 0);

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        Fills::put(self, out);
    }
}

/// In place of a channel, for the slot of the `Goto`, which is the last if there is one.
const NO_CHANNEL: ChannelId = ChannelId::MAX;

const fn body(slots: &'static [Write], picks: Picks, together: u64) -> Body<'static> {
    let ([writes @ .., Write { channel: NO_CHANNEL, .. }] | writes) = slots;
    Body { writes, picks, together, ..Body::EMPTY }
}

const fn optional(picks: Picks) -> Picks {
    if matches!(picks, Picks::Any) { picks } else { Picks::AtMostOne }
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$(($at:tt $value:ident $slot:ident $form:ident))*] ($next:tt $v:ident $s:ident $f:ident) $($rest:tt)*) => {
        impl<$($value: Fills<$slot, $form>, $slot, $form,)* $v: Fills<$s, $f>, $s, $f>
            Values<($($slot,)* $s), ($($form,)* $f)> for ($($value,)* $v)
        {
            const BODY: Body<'static> = body(&[$($value::WRITE,)* $v::WRITE], $v::PICKS, 0);

            #[inline]
            fn put(self, out: &mut Out<'_, '_>) {
                $(self.$at.put(out);)*
                self.$next.put(out);
            }
        }

        impl<$($value: Fills<$slot, $form>, $slot, $form,)* $v: Fills<$s, $f>, $s, $f>
            Values<($($slot,)* $s), Maybe<($($form,)* $f)>> for Option<($($value,)* $v)>
        {
            const BODY: Body<'static> = body(
                &[$(Write { always: false, ..$value::WRITE },)* Write { always: false, ..$v::WRITE }],
                optional($v::PICKS),
                $(($value::WRITE.always as u64) << $at |)* ($v::WRITE.always as u64) << $next,
            );

            #[inline]
            fn put(self, out: &mut Out<'_, '_>) {
                if let Some(values) = self {
                    Values::<($($slot,)* $s), ($($form,)* $f)>::put(values, out);
                }
            }
        }

        tuples!([$(($at $value $slot $form))* ($next $v $s $f)] $($rest)*);
    };
}

tuples! {
    [(0 V0 S0 F0)] (1 V1 S1 F1) (2 V2 S2 F2) (3 V3 S3 F3) (4 V4 S4 F4) (5 V5 S5 F5) (6 V6 S6 F6) (7 V7 S7 F7)
    (8 V8 S8 F8) (9 V9 S9 F9) (10 V10 S10 F10) (11 V11 S11 F11) (12 V12 S12 F12) (13 V13 S13 F13) (14 V14 S14 F14)
    (15 V15 S15 F15) (16 V16 S16 F16) (17 V17 S17 F17) (18 V18 S18 F18) (19 V19 S19 F19) (20 V20 S20 F20)
    (21 V21 S21 F21) (22 V22 S22 F22) (23 V23 S23 F23)
}

/// The value for one slot, which may skip it.
pub trait Fills<Slot, Form> {
    const WRITE: Write;
    const PICKS: Picks;
    fn put(self, out: &mut Out<'_, '_>);
}

impl<V: Sure<Slot, Form>, Slot, Form> Fills<Slot, Plain<Form>> for V {
    const WRITE: Write = Write { channel: V::CHANNEL, always: true };
    const PICKS: Picks = V::PICKS;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        Sure::put(self, out);
    }
}

impl<V: Sure<Slot, Form>, Slot, Form> Fills<Slot, Maybe<Form>> for Option<V> {
    const WRITE: Write = Write { channel: V::CHANNEL, always: false };
    const PICKS: Picks = optional(V::PICKS);

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        if let Some(value) = self {
            value.put(out);
        }
    }
}

/// A value that does fill its slot.
pub trait Sure<Slot, Form> {
    const CHANNEL: ChannelId = NO_CHANNEL;
    const PICKS: Picks = Picks::AtMostOne;
    fn put(self, out: &mut Out<'_, '_>);
}

impl<W: Send + Sync + 'static, G: Wired + Channel<K, Write = W>, K> Sure<To<G, K>, ()> for W {
    const CHANNEL: ChannelId = G::INDEX;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        out.put::<G::State, W>(G::INDEX, self);
    }
}

/// A type that a node can return in place of the write `W`, such as one message for a list of edits.
///
/// ```
/// use pregel_runtime::{IntoWrite, prelude::*};
///
/// struct Line(&'static str);
///
/// impl IntoWrite<Vec<String>> for Line {
///     fn into_write(self) -> Vec<String> {
///         vec![self.0.into()]
///     }
/// }
///
/// #[node(write = "log")]
/// fn greet() -> Line {
///     Line("hello")
/// }
///
/// graph! { Log { channels { #[output] #[reduce(append)] log: Vec<String> } nodes { greet } edges { START -> greet; } } }
///
/// assert_eq!(Log::new().invoke(LogInput {})?.finished()?.log, ["hello"]);
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
pub trait IntoWrite<W> {
    /// The write that it stands for.
    fn into_write(self) -> W;
}

impl<V: IntoWrite<G::Write>, G: Wired + Channel<K, Write: Send + Sync>, K> Sure<To<G, K>, Inner> for V {
    const CHANNEL: ChannelId = G::INDEX;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        out.put::<G::State, G::Write>(G::INDEX, self.into_write());
    }
}

impl<T: Send + Sync + 'static, G: Channel<K, Value = T, Kind = Folds>, K> Sure<To<G, K>, Folds> for Overwrite<T> {
    const CHANNEL: ChannelId = G::INDEX;

    fn put(self, out: &mut Out<'_, '_>) {
        out.overwrite(G::INDEX, self.0);
    }
}

impl<W: Send + Sync + 'static, T: Send + Sync + 'static, G, K> Sure<To<G, K>, Folds> for Change<W, T>
where
    G: Channel<K, Write = W, Value = T, Kind = Folds>,
{
    const CHANNEL: ChannelId = G::INDEX;

    fn put(self, out: &mut Out<'_, '_>) {
        out.unload_change(G::INDEX, &mut Some(self));
    }
}

impl<G, N: Routes<G>> Sure<Go<G, N>, ()> for N {
    const PICKS: Picks = Picks::One;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        Routes::put(self, out);
    }
}

impl<G, N: Routes<G>> Sure<Go<G, N>, Folds> for Vec<N> {
    const PICKS: Picks = Picks::Any;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        out.list.reserve(self.len());
        self.into_iter().for_each(|route| route.put(out));
    }
}

impl<G, N: Routes<G>, const COUNT: usize> Sure<Go<G, N>, Folds> for [N; COUNT] {
    const PICKS: Picks = Picks::Any;

    #[inline]
    fn put(self, out: &mut Out<'_, '_>) {
        self.into_iter().for_each(|route| route.put(out));
    }
}

impl Effects {
    #[inline(never)]
    pub fn unload<W: Send + Sync + 'static>(&mut self, channel: usize, field: &mut Option<W>) {
        if let Some(write) = field.take() {
            self.write(channel, write);
        }
    }

    #[inline(never)]
    pub fn unload_change<W: Send + Sync + 'static, T: Send + Sync + 'static>(
        &mut self,
        channel: usize,
        field: &mut Option<Change<W, T>>,
    ) {
        match field.take() {
            Some(Change::Add(write)) => self.write(channel, write),
            Some(Change::Overwrite(value)) => self.overwrite(channel, value),
            None => {}
        }
    }
}
