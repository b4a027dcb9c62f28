//! Turns what a function returns into effects. Traits decide, and not syntax, so type aliases work.
//! `Slots` is a tuple of [`To`] and [`Go`]. `Form` is inferred, and tells the impls apart.

use std::marker::PhantomData;

use super::{Channel, Folds};
use crate::channel::{Change, Overwrite};
use crate::engine::Effects;
use crate::error::BoxError;
use crate::task::Fault;
use crate::wiring::Picks;

/// A write to the channel whose name has this hash.
pub struct To<G, const H: u64>(PhantomData<G>);
/// The targets of function `N`.
pub struct Go<G, N>(PhantomData<(G, N)>);

/// The enum of one function's targets.
pub trait Routes<G> {
    fn put(self, out: &mut Effects);
}

#[diagnostic::on_unimplemented(
    message = "`{N}` returns `{Self}`, but its attribute calls for `{Expected}`",
    label = "its return type does not fit",
    note = "return one value for each name in `write`, in that order, of that channel's write type, and then a `Goto` if it has targets",
    note = "an `Option` around a value skips the write, and a `Result` around them all needs an error that is `Send + Sync`"
)]
pub trait Returns<Slots, Form, N, Expected> {
    /// One bit for each slot that is always written.
    const ALWAYS: u64;
    /// One for each that is written unless all are skipped.
    const TOGETHER: u64;
    const PICKS: Picks;
    fn put(self, out: &mut Effects) -> Result<(), Fault>;
}

pub struct Plain<Form>(PhantomData<Form>);
pub struct Fallible<Form>(PhantomData<Form>);
pub struct Maybe<Form>(PhantomData<Form>);

#[diagnostic::do_not_recommend]
impl<V: Values<Slots, Form>, Slots, Form, N, X> Returns<Slots, Plain<Form>, N, X> for V {
    const ALWAYS: u64 = V::ALWAYS;
    const TOGETHER: u64 = V::TOGETHER;
    const PICKS: Picks = V::PICKS;

    #[inline]
    fn put(self, out: &mut Effects) -> Result<(), Fault> {
        Values::put(self, out);
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<V: Values<Slots, Form>, E: Into<BoxError>, Slots, Form, N, X> Returns<Slots, Fallible<Form>, N, X>
    for Result<V, E>
{
    const ALWAYS: u64 = V::ALWAYS;
    const TOGETHER: u64 = V::TOGETHER;
    const PICKS: Picks = V::PICKS;

    #[inline]
    fn put(self, out: &mut Effects) -> Result<(), Fault> {
        self.map(|values| values.put(out)).map_err(|error| Fault::Failed(error.into()))
    }
}

/// One value for each slot.
pub trait Values<Slots, Form> {
    const ALWAYS: u64;
    const TOGETHER: u64 = 0;
    const PICKS: Picks;
    fn put(self, out: &mut Effects);
}

impl Values<(), ()> for () {
    const ALWAYS: u64 = 0;
    const PICKS: Picks = Picks::AtMostOne;

    fn put(self, _: &mut Effects) {}
}

impl<V: Fills<Slot, Form>, Slot, Form> Values<(Slot,), (Form,)> for V {
    const ALWAYS: u64 = V::ALWAYS as u64;
    const PICKS: Picks = V::PICKS;

    #[inline]
    fn put(self, out: &mut Effects) {
        Fills::put(self, out);
    }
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
            const ALWAYS: u64 = $(($value::ALWAYS as u64) << $at |)* ($v::ALWAYS as u64) << $next;
            const PICKS: Picks = $v::PICKS;

            #[inline]
            fn put(self, out: &mut Effects) {
                $(self.$at.put(out);)*
                self.$next.put(out);
            }
        }

        impl<$($value: Fills<$slot, $form>, $slot, $form,)* $v: Fills<$s, $f>, $s, $f>
            Values<($($slot,)* $s), Maybe<($($form,)* $f)>> for Option<($($value,)* $v)>
        {
            const ALWAYS: u64 = 0;
            const TOGETHER: u64 = <($($value,)* $v) as Values<($($slot,)* $s), ($($form,)* $f)>>::ALWAYS;
            const PICKS: Picks = optional($v::PICKS);

            #[inline]
            fn put(self, out: &mut Effects) {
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
    const ALWAYS: bool;
    const PICKS: Picks;
    fn put(self, out: &mut Effects);
}

impl<V: Sure<Slot, Form>, Slot, Form> Fills<Slot, Plain<Form>> for V {
    const ALWAYS: bool = true;
    const PICKS: Picks = V::PICKS;

    #[inline]
    fn put(self, out: &mut Effects) {
        Sure::put(self, out);
    }
}

impl<V: Sure<Slot, Form>, Slot, Form> Fills<Slot, Maybe<Form>> for Option<V> {
    const ALWAYS: bool = false;
    const PICKS: Picks = optional(V::PICKS);

    #[inline]
    fn put(self, out: &mut Effects) {
        if let Some(value) = self {
            value.put(out);
        }
    }
}

/// A value that does fill its slot.
pub trait Sure<Slot, Form> {
    const PICKS: Picks = Picks::AtMostOne;
    fn put(self, out: &mut Effects);
}

impl<W: Send + Sync + 'static, G: Channel<H, Write = W>, const H: u64> Sure<To<G, H>, ()> for W {
    #[inline]
    fn put(self, out: &mut Effects) {
        out.write(G::INDEX, self);
    }
}

impl<T: Send + Sync + 'static, G: Channel<H, Value = T, Kind = Folds>, const H: u64> Sure<To<G, H>, Folds>
    for Overwrite<T>
{
    fn put(self, out: &mut Effects) {
        out.overwrite(G::INDEX, self.0);
    }
}

impl<W: Send + Sync + 'static, T: Send + Sync + 'static, G, const H: u64> Sure<To<G, H>, Folds> for Change<W, T>
where
    G: Channel<H, Write = W, Value = T, Kind = Folds>,
{
    fn put(self, out: &mut Effects) {
        out.change(G::INDEX, Some(self));
    }
}

impl<G, N: Routes<G>> Sure<Go<G, N>, ()> for N {
    const PICKS: Picks = Picks::One;

    #[inline]
    fn put(self, out: &mut Effects) {
        Routes::put(self, out);
    }
}

impl<G, N: Routes<G>> Sure<Go<G, N>, Folds> for Vec<N> {
    const PICKS: Picks = Picks::Any;

    #[inline]
    fn put(self, out: &mut Effects) {
        out.list.reserve(self.len());
        self.into_iter().for_each(|route| route.put(out));
    }
}

impl<G, N: Routes<G>, const COUNT: usize> Sure<Go<G, N>, Folds> for [N; COUNT] {
    const PICKS: Picks = Picks::Any;

    #[inline]
    fn put(self, out: &mut Effects) {
        self.into_iter().for_each(|route| route.put(out));
    }
}

impl Effects {
    #[inline]
    pub fn maybe<W: Send + Sync + 'static>(&mut self, channel: usize, write: Option<W>) {
        if let Some(write) = write {
            self.write(channel, write);
        }
    }

    pub fn change<W: Send + Sync + 'static, T: Send + Sync + 'static>(
        &mut self,
        channel: usize,
        change: Option<Change<W, T>>,
    ) {
        match change {
            Some(Change::Add(write)) => self.write(channel, write),
            Some(Change::Overwrite(value)) => self.overwrite(channel, value),
            None => {}
        }
    }
}
