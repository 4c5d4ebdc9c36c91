//! What a plugin that burns its fuel on every call costs those who do not use it.

#[path = "../../../tests/plugins/guest.rs"]
#[allow(clippy::unwrap_used, reason = "its text is fixed")]
mod guest;

use anyhow::Result;
use feedloom_proto::{Kept, Normalized};

use crate::http::{Connection, Rejection, Request};
use crate::load::{Pace, drive};
use crate::report::Row;
use crate::stage::Stage;
use crate::traffic::{home, read_pages};
use guest::Guest;

const BURNING_CONNECTIONS: usize = 16;

pub async fn burners(stage: &Stage) -> Result<()> {
    let (world, feedloom) = (stage.world(), stage.feedloom().await?);
    let (client, pace) = (&feedloom.client, Pace::For(stage.options.period()));
    let others = || read_pages(client, &world.readers, "?view=top", pace);
    // A turn of the loop costs 7 fuel, and a filter's budget here is 10 million and a little.
    let (endless, almost) = (guest::LOOP.to_owned(), guest::repeat(1_400_000, ""));
    for (how, read, write) in [
        ("all its fuel", &endless, &endless),
        ("nearly all its fuel", &almost, &guest::repeat(7_000_000, "")),
    ] {
        let burner = Guest::new("burner")
            .answers("filter", read, &Kept { indexes: vec![0] })
            .answers("normalize", write, &Normalized::default());
        client.send(&Request::post("/v1/plugins").body("application/wasm", burner.wasm())).await?;
        let burn = async |connection: &mut Connection<'_>, number: usize| {
            let request = match number % 2 {
                0 => home(world.readers[0], "?view=burner"),
                _ => Request::post("/v1/ingest/burner").json("{}"),
            };
            match connection.send(&request).await {
                Err(error) if Rejection::status(&error).is_none() => Err(error),
                _ => Ok(()),
            }
        };
        others().await?;
        let before = others().await?.rate();
        let (during, _) =
            tokio::try_join!(others(), drive(client, BURNING_CONNECTIONS, pace, burn))?;
        client.send(&Request::delete("/v1/plugins/burner")).await?;
        Row::new(format!("Pages of `top` while another plugin burns {how}"), during.rate(), "/s")
            .against("before", before)
            .at_least(0.8)
            .print();
    }
    Ok(())
}
