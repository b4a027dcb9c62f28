//! The SQLite saver's queries.

use std::time::SystemTime;

use rusqlite::Connection;

use super::Outcome;
use crate::checkpoint::savers::rows;
use crate::checkpoint::{Query, Record, SaverError, ThreadInfo};
use crate::database::signed;
use crate::database::sqlite::{micros, time};

/// One namespace is a range of one index. All of them are the root's range, merged with a range of the other index.
fn records_sql(query: &Query<'_>) -> String {
    let select = |index, namespace| {
        format!(
            "SELECT seq, namespace, kind, body FROM pregel_records INDEXED BY {index}
             WHERE thread = (SELECT number FROM pregel_threads WHERE id = ?1) AND namespace {namespace}
               AND seq BETWEEN ?3 AND ?4 AND (?5 IS NULL OR kind = ?5)"
        )
    };
    let mut sql = select("pregel_records_by_namespace", "= ?2");
    if query.namespace.is_none() {
        sql = format!("{sql} UNION ALL {}", select("pregel_records_of_subgraphs", "!= x''"));
    }
    sql + if query.newest_first { " ORDER BY seq DESC LIMIT ?6" } else { " ORDER BY seq LIMIT ?6" }
}

pub(super) fn records(connection: &Connection, thread: &str, query: &Query<'_>) -> Outcome<Vec<Record>> {
    if query.seqs.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let params = (
        thread.as_bytes(),
        query.namespace.unwrap_or_default().as_bytes(),
        signed(*query.seqs.start()),
        signed(*query.seqs.end()),
        query.kind.map(rows::kind_code),
        query.limit.map_or(i64::MAX, signed),
    );
    let decode = |(seq, namespace, kind, body)| -> Result<_, SaverError> {
        Ok(Record {
            seq: rows::unsigned(seq)?,
            namespace: rows::text(namespace)?,
            kind: rows::kind(kind)?,
            body: Vec::<u8>::into(body),
        })
    };
    connection.prepare_cached(&records_sql(query))?.query_map(params, |row| row.try_into().map(decode))?.collect()
}

fn threads_sql(by_status: bool) -> String {
    let status = if by_status { "status = ?1 AND" } else { "" };
    format!(
        "SELECT id, status, lease_until <= ?2, metadata, created_at, updated_at FROM pregel_threads
         WHERE {status} id >= ?3 ORDER BY id LIMIT ?4"
    )
}

pub(super) fn threads(
    connection: &Connection,
    status: Option<&str>,
    from: &[u8],
    limit: usize,
) -> Outcome<Vec<ThreadInfo>> {
    let decode = |(id, status, lapsed, metadata, created_at, updated_at): (_, String, _, String, _, _)| {
        Ok(ThreadInfo {
            id: rows::text(id)?,
            status: rows::status(&status, lapsed)?,
            metadata: serde_json::from_str(&metadata).map_err(rows::corrupt)?,
            created_at: time(created_at),
            updated_at: time(updated_at),
        })
    };
    let params = (status, micros(SystemTime::now()), from, signed(limit));
    let mut statement = connection.prepare_cached(&threads_sql(status.is_some()))?;
    statement.query_map(params, |row| row.try_into().map(decode))?.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_query_scans_a_table_or_sorts() {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch(super::super::SCHEMA.create).unwrap();
        let shapes = [(None, false), (None, true), (Some("a"), false), (Some("a"), true)];
        let records =
            shapes.map(|(namespace, newest_first)| records_sql(&Query { namespace, newest_first, ..Query::ALL }));
        for sql in records.into_iter().chain([true, false].map(threads_sql)) {
            let mut explain = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
            let plan: Vec<String> = explain.raw_query().mapped(|row| row.get(3)).map(Result::unwrap).collect();
            let plan = plan.join("\n");
            assert!(
                plan.contains("SEARCH") && !plan.contains("SCAN") && !plan.contains("TEMP B-TREE"),
                "{sql}\n{plan}"
            );
        }
    }
}
