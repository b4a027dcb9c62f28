//! The PostgreSQL saver. `.ci/postgres` starts a server and runs the ignored tests on it.

use std::process::Command;
use std::time::Duration;

use pregel_runtime::checkpoint::{Commit, PostgresOptions, PostgresSaver, Saver, SaverError, ThreadStatus, suite};

use crate::databases::{self, seqs, serve_if_peer, status, step};
use crate::proxy::{Mode, Proxy};

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run .ci/postgres"))
}

fn with(url: &str, parameters: &str) -> String {
    format!("{url}{}{parameters}", if url.contains('?') { '&' } else { '?' })
}

/// The server's `host:port`.
fn address(url: &str) -> &str {
    url.split_once('@').unwrap().1.split_once('/').unwrap().0
}

/// An empty schema of the test's own, dropped with this.
struct Schema {
    name: String,
    url: String,
}

impl Schema {
    fn new() -> Self {
        serve_if_peer();
        let name = format!("test_{}", std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos());
        let url = with(&setting("PREGEL_POSTGRES_URL"), &format!("options=-csearch_path%3D{name}"));
        let schema = Schema { name, url };
        schema.psql(&format!("CREATE SCHEMA {}", schema.name));
        schema
    }

    fn psql(&self, sql: &str) -> String {
        let output = Command::new("psql").args(["-XAtq", "-d", &self.url, "-c", sql]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn saver(&self) -> PostgresSaver {
        PostgresSaver::connect(&self.url).unwrap()
    }

    /// A relay, and the URL that goes through it without TLS.
    fn proxy(&self) -> (Proxy, String) {
        let proxy = Proxy::start(address(&self.url));
        let url = self.url.replace(address(&self.url), &format!("127.0.0.1:{}", proxy.port));
        (proxy, with(&url, "sslmode=disable"))
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        self.psql(&format!("DROP SCHEMA {} CASCADE", self.name));
    }
}

fn refusal(options: impl Into<PostgresOptions>) -> String {
    let error = PostgresSaver::connect(options).unwrap_err();
    format!("{error} {error:?}")
}

#[test]
fn bad_options_are_refused_without_showing_the_password() {
    let cases = [
        ("user=app password=hunter2", "URL is malformed"),
        ("postgres://app:hunter2@127.0.0.1:hunter2/app", "URL is malformed"),
        ("postgres://app:hunter2@127.0.0.1/app?hunter2=1", "unknown parameter"),
        ("postgres://app:hunter2@127.0.0.1/app?sslmode=hunter2", "sslmode must be"),
        ("postgres://app:hunter2@127.0.0.1/app?sslrootcert=no-such-file.pem", "cannot read sslrootcert"),
    ];
    for (url, reason) in cases {
        let error = refusal(url);
        assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
    }
    assert!(refusal(PostgresOptions::new("postgres://127.0.0.1").root_certificates("text")).contains("holds none"));
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let options = PostgresOptions::new(format!("postgres://app@{}/app", silent.local_addr().unwrap()));
    assert!(refusal(options.timeout(Duration::from_millis(100))).contains("no answer within 100ms"));
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn passes_the_suite() {
    let schema = Schema::new();
    suite::run(&schema.saver());
    suite::run_sharing(&schema.saver());
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn a_claim_lasts_while_its_process_lives_and_lapses_when_killed() {
    databases::a_claim_lasts_while_its_process_lives_and_lapses_when_killed(&Schema::new().url);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn a_frozen_owner_goes_on_unless_its_thread_was_taken() {
    databases::a_frozen_owner_goes_on_unless_its_thread_was_taken(&Schema::new().url);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn abandoning_or_dropping_frees_a_thread_at_once() {
    databases::abandoning_or_dropping_frees_a_thread_at_once(&Schema::new().url);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn metadata_too_deep_to_read_back_is_refused() {
    databases::metadata_too_deep_to_read_back_is_refused(&Schema::new().url);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn one_of_several_processes_wins_each_thread() {
    databases::one_of_several_processes_wins_each_thread(&Schema::new().url, 100);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn lists_among_100_000_threads() {
    let schema = Schema::new();
    let saver = schema.saver();
    schema.psql(
        "INSERT INTO pregel_threads (id, digest, status, lease_until)
         SELECT id, sha256(id), CASE WHEN n % 1000 = 0 THEN 'paused' ELSE 'done' END, now()
         FROM generate_series(1, 100000) AS n, convert_to(lpad(n::text, 6, '0'), 'UTF8') AS id",
    );
    databases::lists_among_100_000_threads(&saver);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn is_usable_inside_either_kind_of_runtime() {
    let schema = Schema::new();
    for mut builder in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let url = schema.url.clone();
        let runtime = builder.build().unwrap();
        let task = runtime.spawn(async move {
            let saver = PostgresSaver::connect(url).unwrap();
            let claim = saver.claim("t", true).unwrap();
            // More calls than a task's budget in tokio's cooperative scheduling.
            (claim.head..claim.head + 200).for_each(|head| saver.commit("t", step(claim.token, head, 1)).unwrap());
        });
        runtime.block_on(task).unwrap();
    }
    assert_eq!(seqs(&schema.saver(), "t").len(), 400);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn a_call_whose_reply_is_lost_takes_effect_once() {
    let schema = Schema::new();
    let (proxy, url) = schema.proxy();
    let saver = PostgresSaver::connect(url).unwrap();
    let lose_next = || {
        let mode = std::mem::replace(&mut *proxy.mode.lock().unwrap(), Mode::LoseReply);
        assert_eq!(mode, Mode::Relay, "the last reply was not lost");
    };
    lose_next();
    let first = saver.claim("t", true).unwrap();
    lose_next();
    saver.commit("t", step(first.token, 0, 1)).unwrap();
    lose_next();
    saver.commit("t", Commit { head: 1, expected_head: 1, remove: vec![1..=1], ..step(first.token, 0, 2) }).unwrap();
    lose_next();
    saver.commit("t", Commit { release: Some(ThreadStatus::Paused), ..step(first.token, 1, 1) }).unwrap();
    lose_next();
    let second = saver.claim("t", false).unwrap();
    assert_eq!((first.previous, second.previous, second.head), (None, Some(ThreadStatus::Paused), 2));
    assert_eq!(seqs(&saver, "t"), [1, 2]);
    lose_next();
    saver.delete("t", second.token).unwrap();
    assert_eq!((saver.thread("t").unwrap(), schema.psql("SELECT count(*) FROM pregel_records")), (None, "0".into()));
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn a_connection_that_goes_silent_times_out_and_is_replaced() {
    let schema = Schema::new();
    let (proxy, url) = schema.proxy();
    let saver = PostgresSaver::connect(PostgresOptions::new(url).pool_size(1).timeout(Duration::from_secs(3))).unwrap();
    let token = saver.claim("t", true).unwrap().token;
    saver.commit("t", step(token, 0, 1)).unwrap();
    proxy.set(Mode::Silent);
    let error = saver.commit("t", step(token, 1, 1)).unwrap_err().to_string();
    assert!(error.contains("no answer within 3s; the statement may have taken effect"), "{error}");
    proxy.set(Mode::Relay);
    assert_eq!(seqs(&saver, "t"), [1, 2]);
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn a_newer_format_is_refused() {
    let schema = Schema::new();
    drop(schema.saver());
    schema.psql("UPDATE pregel_format SET version = 99");
    assert!(matches!(PostgresSaver::connect(&schema.url), Err(SaverError::NewerFormat { found: 99 })));
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn somebody_elses_table_of_the_same_name_is_refused_and_nothing_is_created() {
    let schema = Schema::new();
    schema.psql("CREATE TABLE pregel_records (mine text)");
    assert!(refusal(&schema.url).contains("\"pregel_records\" already exists"));
    assert_eq!(schema.psql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"), "pregel_records");
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn a_wrong_password_is_refused_and_not_shown() {
    let schema = Schema::new();
    let error = refusal(with(&schema.url, "password=hunter2"));
    assert!(error.contains("password authentication failed") && !error.contains("hunter2"), "{error}");
    assert_eq!(format!("{:?}", schema.saver()), "PostgresSaver { .. }");
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn tls_is_used_as_sslmode_says() {
    let (schema, root) = (Schema::new(), setting("PREGEL_POSTGRES_ROOT_CERT"));
    for (mode, encrypted) in [("disable", "f"), ("prefer", "t"), ("require", "t"), ("verify-full", "t")] {
        let name = format!("{}{mode}", schema.name);
        let url = with(&schema.url, &format!("sslmode={mode}&sslrootcert={root}&application_name={name}"));
        let _saver = PostgresSaver::connect(url).unwrap();
        let ask = format!(
            "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
        );
        assert_eq!(schema.psql(&ask), encrypted, "{mode}");
    }
}

#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn a_certificate_must_have_a_trusted_root_and_the_hosts_name() {
    let (schema, root) = (Schema::new(), std::fs::read(setting("PREGEL_POSTGRES_ROOT_CERT")).unwrap());
    let url = with(&schema.url, "sslmode=require&sslrootcert=system");
    let error = refusal(&url);
    assert!(error.contains("UnknownIssuer") && error.contains("sslrootcert=FILE"), "{error}");
    PostgresSaver::connect(PostgresOptions::new(&url).root_certificates(root.clone())).unwrap();
    let renamed = with(&url.replace("@127.0.0.1", "@other.invalid"), "hostaddr=127.0.0.1");
    let error = refusal(PostgresOptions::new(renamed).root_certificates(root));
    assert!(error.contains("not valid for name"), "{error}");
}

#[test]
#[ignore = "restarts the server, so .ci/postgres runs it alone"]
fn commits_go_on_across_a_restart_of_the_server() {
    let schema = Schema::new();
    let (saver, started) = (schema.saver(), schema.psql("SELECT pg_postmaster_start_time()"));
    let token = saver.claim("t", true).unwrap().token;
    let mut restart = Command::new("bash").args(["-c", &setting("PREGEL_POSTGRES_RESTART")]).spawn().unwrap();
    let (mut head, mut restarted) = (0, None);
    while restarted.is_none() {
        restarted = restart.try_wait().unwrap();
        saver.commit("t", step(token, head, 100)).unwrap();
        head += 1;
    }
    assert!(restart.wait().unwrap().success());
    assert_ne!(schema.psql("SELECT pg_postmaster_start_time()"), started);
    assert_eq!(seqs(&saver, "t"), Vec::from_iter(1..=head));
    // Longer than a lease, so the renewer must have reconnected too.
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(status(&saver, "t"), ThreadStatus::Running);
}
