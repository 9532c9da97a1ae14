//! The whole way of a spreadsheet: in, worked, and back out.

use botq_protocol::admin::BatchState;
use botq_protocol::{Action, Completion, Failure, FailureKind};
use rust_xlsxwriter::{Format, Workbook};
use serde_json::json;

use crate::{admin, batch, start, table, work};

const ROWS: u32 = 20_000;

/// In no order, so that an export sorted by key would show.
fn account(row: u32) -> u32 {
    row * 7919 % 20_011
}

#[tokio::test]
async fn a_workbook_comes_back_in_its_own_order_with_outcomes_and_zeros() {
    let (broker, client) = start(json!({})).await;
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["Account", "Amount", "Status", "Urgency"]).unwrap();
    let [zeros, cents] = ["0000000", "#,##0.00"].map(|code| Format::new().set_num_format(code));
    let urgency = |row: u32| ["low", "normal", "high"][row as usize % 3];
    for row in 1..=ROWS {
        sheet.write_number_with_format(row, 0, account(row), &zeros).unwrap();
        sheet.write_number_with_format(row, 1, row, &cents).unwrap();
        sheet.write_row(row, 2, ["007", urgency(row)]).unwrap();
    }
    let original = workbook.save_to_buffer().unwrap();
    broker.home().write("finance.xlsx", &original);

    let import = "item import jobs finance.xlsx --priority-column urgency --json";
    let report = admin(&broker, import).await.succeeded().json();
    assert_eq!((&report["added"], &report["batch"]), (&json!(ROWS), &json!(1)));
    work(&client, |item| match item.key.as_deref().unwrap() {
        key if key.ends_with('3') => {
            Action::Fail(Failure { kind: FailureKind::Business, reason: format!("no {key}") })
        }
        key => Action::Complete(Completion {
            result: Some(format!("={key}").into()),
            ..Completion::default()
        }),
    })
    .await;
    assert_eq!(batch(&client, 1).await.state, BatchState::Finished);

    admin(&broker, "batch export jobs 1 -o report.xlsx").await.succeeded();
    let report = table(&broker, "report.xlsx", 12);
    let header = "Account Amount Status Urgency import item state kind reason result result_code botq_status";
    assert_eq!(report[0].join(" "), header);
    assert_eq!(report.len() as u32, ROWS + 1);
    for (row, cells) in (1..).zip(&report[1..]) {
        let key = format!("{:07}", account(row));
        let outcome = match key.ends_with('3') {
            true => format!("failed|business|no {key}|"),
            false => format!("completed|ok||={key}"),
        };
        let expected = format!("{key}|{row}.00|007|{}|added|{row}|{outcome}||", urgency(row));
        assert_eq!(cells.join("|"), expected);
    }

    admin(&broker, import).await.failed(5, "already imported as batch 1");
    assert_eq!(broker.queue("jobs").await.counts.total(), u64::from(ROWS));
    admin(&broker, "batch download jobs 1 -o copy.xlsx").await.succeeded();
    assert!(std::fs::read(broker.home().path().join("copy.xlsx")).unwrap() == original);
}
