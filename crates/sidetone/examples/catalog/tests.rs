use std::collections::BTreeSet;

use sidetone::client::Client;

const INSERT: &str = "INSERT OR IGNORE INTO parts VALUES (?1, iif(?1 % 2, 'north', 'south'), ?1)";

#[tokio::test]
async fn a_walk_gives_each_lasting_row_of_its_user_once_while_rows_come_and_go() -> anyhow::Result<()> {
    let (directory, listener) = (tempfile::tempdir()?, sidetone::http::bind(0)?);
    let (database, url) =
        (super::open(directory.path().join("db")).await?, format!("http://{}/mcp", listener.local_addr()?));
    let mut setup = database.begin().await?;
    for id in (1..=2_000).step_by(3) {
        sqlx::query(INSERT).bind(id).execute(&mut *setup).await?;
    }
    setup.commit().await?;
    tokio::spawn(super::catalog(database.clone(), &url)?.serve_until(listener, std::future::pending()));

    let north = Client::builder("test", "0").bearer_token("north-token").connect_url(&url).await?;
    let mut lasting: BTreeSet<i64> = (1..=2_000).step_by(6).collect();
    let (mut walk, mut seen, mut rng) = (north.resources(), Vec::<i64>::new(), fastrand::Rng::with_seed(1));
    while let Some(resource) = walk.next().await {
        seen.push(resource?.uri.trim_start_matches("part://").parse()?);
        if seen.len() % 5 == 0 {
            let (added, removed) = (rng.i64(1..2_000), rng.i64(1..2_000));
            sqlx::query(INSERT).bind(added).execute(&database).await?;
            sqlx::query("DELETE FROM parts WHERE id = ?").bind(removed).execute(&database).await?;
            lasting.remove(&removed);
        }
    }
    assert!(seen.is_sorted_by(|a, b| a < b) && seen.iter().all(|id| id % 2 == 1));
    assert!(lasting.len() > 300 && lasting.is_subset(&seen.into_iter().collect()));

    let south = Client::builder("test", "0").bearer_token("south-token").connect_url(&url).await?;
    let uri = format!("part://{}", lasting.first().unwrap());
    north.read_resource(&uri).await?;
    assert!(south.read_resource(&uri).await.unwrap_err().to_string().contains("not found"));
    Ok(())
}
