//! Async and blocking nodes in one graph, with a run context and live events. It needs `--features tokio`.

use std::time::{Duration, Instant};

use pregel_runtime::prelude::*;

/// The run context. A real one would hold an HTTP client; this one knows each shop's delay and price.
struct Market {
    shops: Vec<(&'static str, Duration, u32)>,
}

impl Market {
    async fn price(&self, shop: &str) -> Result<u32, BoxError> {
        let &(_, delay, price) = self.shops.iter().find(|(name, ..)| *name == shop).ok_or("no such shop")?;
        tokio::time::sleep(delay).await;
        Ok(price)
    }
}

/// The tasks of a step are polled together, so their waits overlap.
#[node(write = "offers")]
async fn ask(
    #[payload] shop: &str,
    #[context] market: &Market,
    ctx: &AsyncCtx,
) -> Result<Vec<(u32, String)>, BoxError> {
    let price = market.price(shop).await?;
    ctx.emit(format!("{shop} asks {price}")).await;
    Ok(vec![(price, shop.to_owned())])
}

/// A plain function. It runs off the executor, so it may block.
#[node(write = "cheapest")]
fn choose(offers: &[(u32, String)]) -> Option<String> {
    offers.iter().min().map(|(_, shop)| shop.clone())
}

graph! {
    /// Finds the cheapest shop.
    Shopper {
        context: Market,
        channels {
            #[input] shops: Vec<String>,
            #[reduce(append)] offers: Vec<(u32, String)>,
            #[output(optional)] cheapest: String,
        }
        nodes { ask, choose }
        edges { START -> each(ask in shops) -> choose -> END; }
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let ms = Duration::from_millis;
    let market = Market { shops: vec![("north", ms(300), 14), ("east", ms(100), 17), ("south", ms(200), 12)] };
    let shops = market.shops.iter().map(|(name, ..)| name.to_string()).collect();

    let started = Instant::now();
    let mut stream = Shopper::with_context(market).stream_async(ShopperInput { shops }, StreamMode::CUSTOM);
    while let Some(part) = stream.next().await {
        if let Part::Custom(event) = part?
            && let Some(text) = event.get::<String>()
        {
            println!("{:>4} ms  {text}", started.elapsed().as_millis());
        }
    }

    match stream.output().await?.finished()?.cheapest {
        Some(shop) => println!("{:>4} ms  {shop} is cheapest", started.elapsed().as_millis()),
        None => println!("no shop made an offer"),
    }
    Ok(())
}
