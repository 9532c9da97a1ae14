use serde_json::{Value, json};

use crate::caller::start;

#[tokio::test]
async fn filters_and_views_are_query_parameters() {
    let (_broker, api) = start().await;
    let items = ["007", "008", "Müller"].map(|key| json!({"data": key, "key": key}));
    api.post("/v1/queues/q/items", json!({"items": items})).await;
    api.send("PUT /v1/views/agents", r#"{"filter": {"key-contains": "00"}}"#).await.json();
    let column = async |path: &str, name: &str| -> Value {
        let page = api.get(path).await;
        page["items"].as_array().into_iter().flatten().map(|item| item[name].clone()).collect()
    };
    assert_eq!(column("/v1/queues/q/items?key=007&attempt=%3C1", "id").await, json!([1]));
    assert_eq!(column("/v1/items?text=M%C3%9CLLER&added=last+2+days", "queue").await, json!(["q"]));
    let newest = "/v1/queues/q/items?view=agents&newest_first=true&positions=true&limit=5";
    assert_eq!(column(newest, "position").await, json!([2, 1]));
    assert_eq!(api.get("/v1/queues/q/items/count?view=agents&id=2,3").await["count"], 1);
    assert_eq!(api.get("/v1/items/count?state=pending").await["count"], 3);
}

#[tokio::test]
async fn a_filter_that_cannot_be_applied_is_refused_by_name() {
    let (_broker, api) = start().await;
    let cases = [
        ("stat=failed", "`stat`"),
        ("parent=first", "parent, at character 1"),
        ("step=a,", "step, at character 3"),
        ("late=maybe", "give true or false"),
        ("reprocessed=1", "give true or false"),
        ("data-has=sum", "FIELD=TEXT"),
        ("state=", "state: it is empty"),
        ("state=failed&state=pending", "state: give it once"),
        ("key-contains=a&key_contains=b", "given twice"),
        ("added=09/03/2027", "2027-03-09 with date_order dmy and 2027-09-03"),
    ];
    for path in ["/v1/queues/q/items", "/v1/queues/q/items/count", "/v1/items", "/v1/items/count"] {
        for (query, says) in cases {
            api.send(&format!("GET {path}?{query}"), "").await.assert_refused(400, "invalid", says);
        }
    }
    let misspelt = api.send("PUT /v1/views/v", r#"{"filter": {"stat": "failed"}}"#).await;
    misspelt.assert_refused(400, "invalid", "`stat`");
}
