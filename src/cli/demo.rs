//! `segmentry demo`: the whole story on librdkafka's in-process broker and a directory.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use tokio_util::sync::CancellationToken;

use super::access::{Access, Find};
use super::inspect::Inspect;
use super::output::{Exit, Output, print};
use super::query::QueryCommand;
use super::receipts::Receipts;
use super::run::{print_results, run_with_progress};
use crate::api::{API_VERSION, Phase};
use crate::error::{At, Result, failure, invalid};
use crate::kafka::EmbeddedBroker;
use crate::support::signing::KeyPair;
use crate::worker::host::{LocalRun, ResourceResult};
use crate::worker::{Host, Manifests};

const TOPIC: &str = "events";
const BOOKINGS: &str = "bookings";
const SIGNED_RECEIPTS: &str = "~archive";
const EVENTS: u32 = 12_000;
const PARTITIONS: u32 = 2;
const USERS: u32 = 3000;
/// The last one is added later.
const COLUMNS: [(&str, &str); 4] = [
    ("userId", "LONG"),
    ("email", "STRING"),
    ("action", "STRING"),
    ("country", "STRING"),
];
/// Holds the demo's own files. Only a directory that has it is ever emptied.
const OWN_FOLDER: &str = "~demo";

#[derive(clap::Args)]
pub struct Demo {
    /// Where to leave the archive. An earlier demo's is replaced
    #[arg(long, default_value = "demo-archive")]
    dir: PathBuf,
}

fn resource(kind: &str, name: &str, spec: Json) -> Json {
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn table(columns: &[(&str, &str)], indexed: &[&str]) -> Json {
    let fields: Vec<Json> = columns
        .iter()
        .map(|(name, data_type)| json!({"name": name, "dataType": data_type}))
        .collect();
    let config = json!({"tableIndexConfig": {"invertedIndexColumns": indexed}});
    resource(
        "Table",
        TOPIC,
        json!({"storage": "archive", "topic": TOPIC, "schema": {"dimensionFieldSpecs": fields}, "tableConfig": config}),
    )
}

/// Writes its file, and gives the OFFLINE Table.
fn bookings(folder: &Path) -> Result<Json> {
    let passengers = [(6, "Ann Smith"), (7, "Bob Lee"), (8, "Eve Park")]
        .map(|(user, name)| json!({"name": name, "email": format!("user{user}@example.com")}));
    std::fs::write(
        folder.join(BOOKINGS).join("bookings.json"),
        json!({"booking": 1, "passengers": passengers}).to_string(),
    )?;
    let input = json!({"inputDirURI": folder.join(BOOKINGS), "inputFormat": "JSON"});
    let schema = json!({"dimensionFieldSpecs": [{"name": "booking", "dataType": "LONG"}]});
    Ok(resource(
        "Table",
        BOOKINGS,
        json!({"storage": "archive", "input": input, "schema": schema}),
    ))
}

fn purge(folder: &Path) -> Json {
    let spec = json!({
        "storage": "archive",
        "inputDirURI": folder.join("requests"),
        "match": "Any",
        "fieldMappings": [{"topic": BOOKINGS, "field": "email", "path": "passengers.email"}],
        "redact": [{"topic": BOOKINGS, "paths": ["passengers.name", "passengers.email"]}],
        "traceAllTables": true,
        "signingKeyFrom": {"secretKeyRef": {"name": "receipts", "key": "key.pem"}},
    });
    resource("SegmentPurgeTask", "gdpr", spec)
}

fn manifests(documents: &[&Json]) -> Result<Manifests> {
    let mut manifests = Manifests::default();
    documents
        .iter()
        .try_for_each(|document| manifests.add((*document).clone()))?;
    Ok(manifests)
}

fn show(results: &[ResourceResult]) -> Result<()> {
    print_results(
        &results
            .iter()
            .filter(|result| !["Storage", "EventHub"].contains(&result.kind.as_str()))
            .cloned()
            .collect::<Vec<_>>(),
    )?;
    match results
        .iter()
        .find(|result| result.phase() == Phase::Failed)
    {
        Some(failed) => Err(failure!(Environment, "{} failed", failed.label())),
        None => Ok(()),
    }
}

async fn apply(documents: &[&Json]) -> Result<()> {
    show(
        &run_with_progress(
            &manifests(documents)?,
            Host::Once,
            &[],
            CancellationToken::new(),
        )
        .await?,
    )
}

impl Demo {
    pub async fn execute(self) -> Result<()> {
        let own = self.prepare().at(self.dir.display())?;
        let (broker, address) = EmbeddedBroker::start(TOPIC, PARTITIONS as i32)?;
        broker.produce(TOPIC, events())?;

        let story = Story::new(self.dir.display().to_string());
        story.back_up(&address).await?;
        story.honour_rights(&own).await?;
        story.refresh().await?;
        story.verify().await
    }

    /// Gives the folder for the demo's own files.
    fn prepare(&self) -> Result<PathBuf> {
        let own = self.dir.join(OWN_FOLDER);
        if own.is_dir() {
            [TOPIC, BOOKINGS, SIGNED_RECEIPTS, OWN_FOLDER]
                .map(|name| self.dir.join(name))
                .iter()
                .filter(|path| path.exists())
                .try_for_each(std::fs::remove_dir_all)?;
        } else if Path::read_dir(&self.dir).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(invalid!("it is not empty; give another --dir"));
        }
        ["requests", BOOKINGS]
            .iter()
            .try_for_each(|name| std::fs::create_dir_all(own.join(name)))?;
        Ok(std::path::absolute(own)?)
    }
}

/// The demo's steps, on one archive.
struct Story {
    archive: String,
    storage: Json,
}

impl Story {
    fn new(archive: String) -> Story {
        Story {
            storage: resource(
                "Storage",
                "archive",
                json!({"directory": {"path": archive}}),
            ),
            archive,
        }
    }

    fn inspect(&self) -> Inspect {
        Inspect {
            archive: self.archive.clone(),
            table: None,
            output: Output::Text,
        }
    }

    fn query(&self, predicate: &str) -> QueryCommand {
        QueryCommand {
            archive: self.archive.clone(),
            table: TOPIC.into(),
            predicate: Some(predicate.into()),
            ..QueryCommand::default()
        }
    }

    async fn back_up(&self, address: &str) -> Result<()> {
        print(format_args!(
            "1. Back up {EVENTS} events. A segment closes at a size of 64 KiB, or after a timeout of 2 s.\n"
        ))?;
        back_up(&self.storage, &table(&COLUMNS[..3], &[]), address).await?;
        self.inspect().segments().await?;

        Ok(())
    }

    fn write_request(&self, folder: &Path, task: &Json) -> Result<Access> {
        let (request, manifest) = (
            folder.join("requests/request.csv"),
            folder.join("task.json"),
        );
        std::fs::write(&request, "userId,email\n7,user7@example.com\n")?;
        std::fs::write(&manifest, task.to_string())?;
        Ok(Access {
            archive: self.archive.clone(),
            request,
            task: Some(manifest),
        })
    }

    async fn honour_rights(&self, folder: &Path) -> Result<()> {
        let keys = KeyPair::generate()?;
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "receipts"}, "stringData": {"key.pem": String::from_utf8_lossy(&keys.private_pem)}});
        std::fs::write(folder.join("public.pem"), keys.public_pem)?;
        let mut task = purge(folder);
        let find = Find {
            access: self.write_request(folder, &task)?,
            output: Output::Text,
        };

        print(
            "\n2. User 7 asks what is held. `find` counts it by id or e-mail address, and `export` prints it.\n",
        )?;
        apply(&[&self.storage, &bookings(folder)?]).await?;
        print("")?;
        find.execute().await?;
        print("")?;
        find.access.export().await?;

        print(
            "\n3. They ask to be forgotten. Their events must go, and their name on a booking. First a dry run.\n",
        )?;
        task["spec"]["dryRun"] = true.into();
        apply(&[&self.storage, &secret, &task]).await?;
        print("\nThen the purge, which signs its receipt. `receipts --verify` checks that.\n")?;
        task["spec"]["dryRun"] = false.into();
        apply(&[&self.storage, &secret, &task]).await?;
        print("")?;
        let receipts = Receipts {
            inspect: self.inspect(),
            file: None,
            all: false,
            task: None,
            since: None,
            verify: vec![folder.join("public.pem")],
        };
        if receipts.execute().await? == Exit::Failure {
            return Err(failure!(Damaged, "the demo's receipt does not verify"));
        }
        print("\nThis is what is left of them, and of the booking:\n")?;
        find.execute().await?;
        print("")?;
        QueryCommand {
            table: BOOKINGS.into(),
            columns: Some(vec!["booking".into(), "passengers".into()]),
            ..self.query("booking = 1")
        }
        .execute()
        .await
    }

    async fn refresh(&self) -> Result<()> {
        print(
            "\n4. Add the column `country` and an index on `userId`. A refresh fills both in from history.\n",
        )?;
        apply(&[
            &self.storage,
            &table(&COLUMNS, &["userId"]),
            &resource("RefreshSegmentTask", "refresh", json!({"table": TOPIC})),
        ])
        .await?;
        print("")?;
        self.query("userId = 8").execute().await?;
        print("")?;
        QueryCommand {
            explain: true,
            ..self.query("userId = 8")
        }
        .execute()
        .await?;

        Ok(())
    }

    async fn verify(&self) -> Result<()> {
        let archive = &self.archive;
        print("\n5. Verify every byte.\n")?;
        if self.inspect().verify().await? == Exit::Failure {
            return Err(failure!(Damaged, "the demo's archive is damaged"));
        }
        let program = std::env::args().next().unwrap_or_default();
        print(format_args!(
            "\nThe archive is plain Parquet, in {archive}/{TOPIC}/segments/. Look at it with:"
        ))?;
        print(format_args!(
            "  {program} query {archive} {TOPIC} --where \"country = 'FR'\" --limit 5"
        ))
    }
}

fn events() -> impl Iterator<Item = (i32, String, String)> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..EVENTS).map(move |number| {
        let user = number % USERS;
        let event = json!({
            "eventId": format!("{:016x}", random.u64(..)),
            "userId": user,
            "email": format!("user{user}@example.com"),
            "action": random.choice(["view", "click", "search", "purchase"]),
            "country": (["FR", "DE", "IN", "BR", "JP"][user as usize % 5]),
        });
        (
            (user % PARTITIONS) as i32,
            user.to_string(),
            event.to_string(),
        )
    })
}

/// Follows the topic until the timeout has closed the last segments.
async fn back_up(storage: &Json, table: &Json, servers: &str) -> Result<()> {
    let hub = resource(
        "EventHub",
        "broker",
        json!({"kafka": {"properties": {"bootstrap.servers": servers}}}),
    );
    let triggers = json!({"size": "64 KiB", "timeoutSeconds": 2});
    let backup = resource(
        "Backup",
        "backup",
        json!({"source": "broker", "sink": "archive", "streams": [{"topic": TOPIC}], "segmentRolloverTriggers": triggers}),
    );
    let manifests = manifests(&[&hub, storage, table, &backup])?;
    let stop = CancellationToken::new();
    let observe = |result: &ResourceResult| {
        if result.status["records"] == EVENTS || result.phase() == Phase::Failed {
            stop.cancel();
        }
    };
    let mut results = LocalRun::new(&manifests, Host::Following, stop.clone(), &observe)
        .run(&[])
        .await?;
    for result in &mut results {
        // The embedded broker has no topic configs or groups to save.
        result.status["conditions"] = Json::Null;
    }
    show(&results)?;
    let rollovers = results
        .iter()
        .map(|result| &result.status["rollovers"])
        .find(|rollovers| !rollovers.is_null())
        .cloned()
        .unwrap_or_default();
    print(format_args!(
        "\n{} segments closed by size, and {} by timeout:\n",
        rollovers["size"], rollovers["timeout"]
    ))
}
