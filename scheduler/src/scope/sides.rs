//! The shapes in which `race_all` and `try_join_all` take their futures: a tuple, or a `Vec`.
//!
//! None of this is exported. It is `pub` only because those two methods name it in their bounds.
#![expect(missing_debug_implementations, reason = "it is not exported")]

use std::pin::Pin;

use pin_project::pin_project;

use super::side::{Round, Side};
use crate::Interrupt;

/// Futures that become the sides `S`.
///
/// `S` is a parameter and not an associated type, since the compiler cannot always prove a future
/// `Send` that holds an associated type.
pub trait IntoSides<S> {
    /// Puts each future in a scope of its own.
    fn into_sides(self) -> S;
}

/// Sides that fail with `E`.
pub trait Sides<E> {
    /// The values of them all, in the shape in which the futures were given.
    type Values;

    /// How many there are.
    fn count(&self) -> usize;

    /// Gives one of them a turn.
    fn poll_side(self: Pin<&mut Self>, index: usize, round: &mut Round<'_, '_, E>);

    /// `None` unless each has a value.
    fn take_values(self: Pin<&mut Self>) -> Option<Self::Values>;
}

/// Sides whose values are all of the type `T`.
pub trait SameValue<T> {
    /// The value of the first that has one.
    fn take_winner(self: Pin<&mut Self>) -> Option<T>;
}

macro_rules! tuple_of_sides {
    ($name:ident: $($index:tt $field:ident $future:ident $value:ident),+) => {
        #[pin_project]
        pub struct $name<$($future, $value),+> {
            $(#[pin] $field: Side<$future, $value>),+
        }

        impl<E, $($future, $value),+> IntoSides<$name<$($future, $value),+>> for ($($future,)+)
        where
            $($future: Future<Output = Result<$value, E>>),+
        {
            fn into_sides(self) -> $name<$($future, $value),+> {
                $name { $($field: Side::new(self.$index)),+ }
            }
        }

        impl<E: From<Interrupt>, $($future, $value),+> Sides<E> for $name<$($future, $value),+>
        where
            $($future: Future<Output = Result<$value, E>>),+
        {
            type Values = ($($value,)+);

            fn count(&self) -> usize {
                [$($index),+].len()
            }

            #[inline]
            fn poll_side(self: Pin<&mut Self>, index: usize, round: &mut Round<'_, '_, E>) {
                match index {
                    $($index => self.project().$field.poll(round),)+
                    _ => unreachable!("an index is below the count"),
                }
            }

            fn take_values(self: Pin<&mut Self>) -> Option<Self::Values> {
                let this = self.project();
                Some(($(this.$field.take_value()?,)+))
            }
        }

        impl<T, $($future),+> SameValue<T> for $name<$($future, T),+> {
            fn take_winner(self: Pin<&mut Self>) -> Option<T> {
                let this = self.project();
                None$(.or(this.$field.take_value()))+
            }
        }
    };
}

tuple_of_sides!(Two: 0 a F0 T0, 1 b F1 T1);
tuple_of_sides!(Three: 0 a F0 T0, 1 b F1 T1, 2 c F2 T2);
tuple_of_sides!(Four: 0 a F0 T0, 1 b F1 T1, 2 c F2 T2, 3 d F3 T3);
tuple_of_sides!(Five: 0 a F0 T0, 1 b F1 T1, 2 c F2 T2, 3 d F3 T3, 4 e F4 T4);
tuple_of_sides!(Six: 0 a F0 T0, 1 b F1 T1, 2 c F2 T2, 3 d F3 T3, 4 e F4 T4, 5 f F5 T5);
tuple_of_sides!(
    Seven: 0 a F0 T0, 1 b F1 T1, 2 c F2 T2, 3 d F3 T3, 4 e F4 T4, 5 f F5 T5, 6 g F6 T6
);
tuple_of_sides!(
    Eight: 0 a F0 T0, 1 b F1 T1, 2 c F2 T2, 3 d F3 T3, 4 e F4 T4, 5 f F5 T5, 6 g F6 T6, 7 h F7 T7
);

pub struct Many<F, T>(Vec<Pin<Box<Side<F, T>>>>);

impl<F: Future<Output = Result<T, E>>, T, E> IntoSides<Many<F, T>> for Vec<F> {
    fn into_sides(self) -> Many<F, T> {
        let sides = self.into_iter().map(|future| Box::pin(Side::new(future)));
        Many(sides.collect())
    }
}

impl<F: Future<Output = Result<T, E>>, T, E: From<Interrupt>> Sides<E> for Many<F, T> {
    type Values = Vec<T>;

    fn count(&self) -> usize {
        self.0.len()
    }

    fn poll_side(mut self: Pin<&mut Self>, index: usize, round: &mut Round<'_, '_, E>) {
        self.0[index].as_mut().poll(round);
    }

    fn take_values(mut self: Pin<&mut Self>) -> Option<Vec<T>> {
        let sides = self.0.iter_mut();
        sides.map(|side| side.as_mut().take_value()).collect()
    }
}

impl<F, T> SameValue<T> for Many<F, T> {
    fn take_winner(mut self: Pin<&mut Self>) -> Option<T> {
        let mut sides = self.0.iter_mut();
        sides.find_map(|side| side.as_mut().take_value())
    }
}
