//! APIs that are asked at question time.

use serde_json::json;
use unstale_net::live::Live;

use crate::api::{Api, KEY, config, reply, with_header};

fn live(api: &Api, keys: &str) -> Live {
    let url = format!("{}/now/{{city}}?key=${{KEY}}", api.origin);
    let config = config(&format!("[[live]]\nname = 'weather'\ndescription = 'd'\nurl = '{url}'\n{keys}"));
    Live::new(&config.live[0], &config.secrets)
}

#[tokio::test]
async fn an_argument_stays_in_its_place() {
    let api = Api::start(|_| reply(200, "{}")).await;
    let weather = live(&api, "");
    weather.call(&json!({"city": "../São Paulo?a=1&b#{city}"})).await.unwrap();
    assert_eq!(api.log()[0].target, format!("/now/..%2FS%C3%A3o%20Paulo%3Fa%3D1%26b%23%7Bcity%7D?key={KEY}"));
    for wrong in [json!({"city": ".."}), json!({"city": ["Oslo"]}), json!({}), json!({"city": "x".repeat(1001)})] {
        assert!(weather.call(&wrong).await.unwrap_err().contains("`city`"), "{wrong}");
    }
    assert_eq!(api.log().len(), 1);
}

#[tokio::test]
async fn equal_calls_share_a_reading_within_the_ttl_but_not_a_failure() {
    let api = Api::start(|asked| reply(if asked.number == 0 { 503 } else { 200 }, asked.number)).await;
    let (weather, oslo) = (live(&api, ""), json!({"city": "Oslo"}));
    assert!(weather.call(&oslo).await.unwrap_err().contains("503"));
    let (first, second) = tokio::join!(weather.call(&oslo), weather.call(&oslo));
    let readings = [first, second, weather.call(&oslo).await, weather.call(&json!({"city": "Rome"})).await];
    assert_eq!(readings.map(|reading| reading.unwrap().text), ["1", "1", "1", "2"]);

    let uncached = live(&api, "ttl = '0s'");
    assert_ne!(uncached.call(&oslo).await.unwrap().text, uncached.call(&oslo).await.unwrap().text);
}

#[tokio::test]
async fn a_key_is_sent_but_never_shown() {
    for status in [200, 400] {
        let api =
            Api::start(move |asked| reply(status, format!("{} {:?}", asked.target, asked.headers["x-key"]))).await;
        let outcome = live(&api, "headers.X-Key = 'written-in-the-file'").call(&json!({"city": "Oslo"})).await;
        let shown = format!("{outcome:?}");
        assert!(shown.contains("/now/Oslo") && !shown.contains(KEY) && !shown.contains("written"), "{shown}");
        assert_eq!(api.log()[0].headers["x-key"], "written-in-the-file");
    }
}

#[tokio::test]
async fn a_long_reply_and_a_redirect_to_another_origin_are_refused() {
    let elsewhere = Api::start(|_| reply(200, "x".repeat(101))).await;
    let oslo = json!({"city": "Oslo"});
    let target = elsewhere.origin.clone();
    let api = Api::start(move |_| with_header(302, ("location", &target), "")).await;
    assert!(live(&api, "").call(&oslo).await.unwrap_err().contains("another host"));
    assert!(elsewhere.log().is_empty());
    assert!(live(&elsewhere, "max_bytes = 100").call(&oslo).await.unwrap_err().contains("`max_bytes`"));
}
