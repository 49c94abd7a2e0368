//! A template is refused if the write that ends its hold would be too large for Kubewarden.

use serde_json::{Value, json};

use crate::support::*;

const ARGS: &str = "/spec/template/spec/containers/0/args";

fn padded(workload: Value, text: &str, count: usize) -> Value {
    workload.with(ARGS, json!([text.repeat(count)]))
}

fn fits_up_to(text: &str, fitting: usize, too_many: usize) {
    for idle in [idle(), idle_deployment(), idle_stateful_set()] {
        let held = stored(&update(&idle, &idle.clone().with(IMAGE, "agent:2")));
        for old in [idle, held] {
            let write = |count| review(&update(&old, &padded(old.clone(), text, count)));
            assert!(write(fitting).accepted);
            assert_refused(write(too_many), "the limit is 1000 KiB");
        }
    }
}

cases!(fits_up_to {
    plain_text_counts_once: "x", 1_020_000, 1_024_000;
    a_quote_counts_twice: "\"", 510_000, 512_000;
    what_the_api_server_escapes_counts_six_times: "<>&\u{2028}", 42_500, 42_700;
});

fn large(workload: Value) -> Value {
    padded(workload, "x", 1_030_000)
}

cases!(leaves_alone {
    a_large_workload_can_be_created: create(&large(idle()));
    a_large_workload_that_is_not_opted_in_can_change:
        update(&idle().without(LABEL), &large(idle().without(LABEL)));
    a_revert_to_a_large_template_passes: by("tranche-revert", update(&held(), &large(held())));
    a_large_held_workload_can_shrink: update(&large(held()), &held());
});

#[test]
fn a_large_workload_that_is_already_held_can_be_released() {
    let released = large(idle().with(IMAGE, "agent:2"));
    assert!(stored(&release(&large(held()))) == released);
}
