//! Rehearses a release's routing, and looks for routes that go round it.

use jiff::Timestamp;
use kube::Client;
use tranche_api::TrafficRouting;
use tranche_client::collection::is_status;
use tranche_client::routes;
use tranche_client::writer::Error;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::traffic::detours;
use tranche_planner::traffic::rehearsal::Rehearsal;

use crate::executor::describe;
use crate::routes::dry_run;

pub async fn rehearse(
    client: &Client,
    namespace: &str,
    rehearsal: &Rehearsal,
) -> Result<CheckResult, String> {
    for (step, write) in &rehearsal.writes {
        let mut body = write.body(Timestamp::now());
        // The route may have changed since, as by its Gateway's status.
        body["metadata"]
            .as_object_mut()
            .map(|it| it.remove("resourceVersion"));
        match dry_run(client, namespace, write, body).await {
            Ok(()) => {}
            Err(Error::Request(error))
                if [400, 403, 422].iter().any(|code| is_status(&error, *code)) =>
            {
                let why = format!(
                    "a dry run shows that the {} cannot take step {step}: {}",
                    write.target,
                    describe(&error)
                );
                return Ok(CheckResult::Refused(why));
            }
            Err(Error::Request(error)) => return Err(describe(&error)),
            Err(other) => return Err(other.to_string()),
        }
    }
    Ok(CheckResult::Passed)
}

pub async fn detours(
    client: &Client,
    namespace: &str,
    routing: &TrafficRouting,
) -> Result<CheckResult, String> {
    let routes = routes::list(client, namespace)
        .await
        .map_err(|it| describe(&it))?;
    let sentence = detours::sentence(routing, namespace, &routes, false);
    Ok(sentence.map_or(CheckResult::Passed, CheckResult::Pending))
}
