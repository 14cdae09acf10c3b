//! Finding out what a template reads, and watching each input once.

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stepclock::{Cx, Debounce};
use stepclock_resources::render::{Rendered, Rendering, Template};

use crate::board::{Board, run};

fn text(text: &str) -> Rendered {
    Rendered::Text(text.into())
}

async fn settle(cx: &Cx) -> stepclock::Result<()> {
    cx.sleep(Duration::from_secs(1)).await
}

async fn next(cx: &Cx, rendering: &mut Rendering) -> stepclock::Result<Rendered> {
    let mut at_once = Debounce::new(Duration::ZERO);
    rendering.changed(cx, &mut at_once).await?;
    rendering.render(cx).await
}

fn with(
    board: &Board,
    template: &str,
    test: impl AsyncFnOnce(&Cx, Rendering) -> stepclock::Result<()>,
) {
    let (sources, template) = (board.sources(), Template::new(template));
    run(async |cx| {
        Ok(sources
            .with_rendering(cx, template, |it| test(cx, it))
            .await?)
    })
    .unwrap();
    assert_eq!(board.watched(), [""; 0]);
}

#[test]
fn a_nested_read_is_followed_and_one_that_is_no_longer_made_is_dropped() {
    let board = Board::with(&[("which", "a"), ("app/a", "1"), ("app/b", "2")]);
    let template = "{{ get('app/' ~ get('which')) }}";
    with(&board, template, async |cx, mut rendering| {
        assert_eq!(rendering.render(cx).await?, text("1"));
        assert_eq!(board.watched(), ["app/a", "which"]);
        board.set("which", "b");
        assert_eq!(next(cx, &mut rendering).await?, text("2"));
        settle(cx).await?;
        assert_eq!(board.watched(), ["app/b", "which"]);
        Ok(())
    });
}

#[test]
fn all_that_is_missing_is_named_and_no_guess_is_watched_or_reported() {
    let board = Board::with(&[]);
    let template = "{{ get('a') }}{{ get('x/' ~ get('b')) }}{{ get('a') | int + 1 }}";
    with(&board, template, async |cx, mut rendering| {
        assert_eq!(rendering.render(cx).await?, Rendered::Waiting);
        assert_eq!(rendering.status(), r#"waiting for get("a"), get("b")"#);
        assert_eq!(board.watched(), ["a", "b"]);
        board.set("a", "1");
        board.set("b", "c");
        assert_eq!(next(cx, &mut rendering).await?, Rendered::Waiting);
        assert_eq!(rendering.status(), r#"waiting for get("x/c")"#);
        board.set("x/c", "-");
        assert_eq!(next(cx, &mut rendering).await?, text("1-2"));
        assert_eq!(rendering.status(), "");
        Ok(())
    });
}

#[test]
fn a_default_stands_for_an_absent_value_and_never_for_one_that_cannot_be_had() {
    let board = Board::with(&[("a", "down")]);
    with(&board, "{{ get('a', 'x') }}", async |cx, mut rendering| {
        assert_eq!(rendering.render(cx).await?, Rendered::Waiting);
        let status = r#"waiting for get("a"); the board is down"#;
        assert_eq!(rendering.status(), status);
        board.unset("a");
        assert_eq!(next(cx, &mut rendering).await?, text("x"));
        board.set("a", "1");
        assert_eq!(next(cx, &mut rendering).await?, text("1"));
        board.set("a", "down");
        settle(cx).await?;
        assert_eq!(rendering.render(cx).await?, text("1"));
        assert_eq!(rendering.status(), "the board is down");
        Ok(())
    });
}

#[test]
fn two_templates_share_one_watch_which_outlives_the_one_that_began_it() {
    let board = Board::with(&[("a", "1")]);
    let (sources, template) = (board.sources(), Template::new("{{ get('a') }}"));
    run(async |cx| {
        let first = sources.with_rendering(cx, template.clone(), async |mut rendering| {
            assert_eq!(rendering.render(cx).await?, text("1"));
            cx.sleep(Duration::from_secs(3)).await
        });
        let second = sources.with_rendering(cx, template.clone(), async |mut rendering| {
            settle(cx).await?;
            assert_eq!(rendering.render(cx).await?, text("1"));
            settle(cx).await?;
            assert_eq!(board.watched(), ["a"]);
            cx.sleep(Duration::from_secs(9)).await?;
            board.set("a", "2");
            assert_eq!(next(cx, &mut rendering).await?, text("2"));
            assert_eq!(board.watched(), ["a"]);
            Ok(())
        });
        Ok(cx.try_join(first, second).await?)
    })
    .unwrap();
    assert_eq!(board.watched(), [""; 0]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(7),
        ..ProptestConfig::default()
    })]

    /// Each value names the next key, and the template follows three links from key 0.
    #[test]
    fn after_any_edits_the_output_and_the_watches_are_those_of_a_fresh_start(
        edits in vec((0..4_usize, proptest::option::weighted(0.8, 0..4_usize)), 1..16),
    ) {
        let (board, mut model) = (Board::with(&[]), [None; 4]);
        with(&board, "{{ get(get(get(0))) }}", async |cx, mut rendering| {
            for (key, value) in edits {
                model[key] = value;
                match value {
                    Some(value) => board.set(&key.to_string(), &value.to_string()),
                    None => board.unset(&key.to_string()),
                }
                settle(cx).await?;
                let rendered = rendering.render(cx).await?;
                settle(cx).await?;

                let chain = std::iter::successors(Some(0), |&key| model[key]).take(4);
                let mut chain = Vec::from_iter(chain.map(|key| key.to_string()));
                assert_eq!(rendered, chain.get(3).map_or(Rendered::Waiting, |it| text(it)));
                chain.truncate(3);
                chain.sort();
                chain.dedup();
                assert_eq!(board.watched(), chain);
            }
            Ok(())
        });
    }
}
