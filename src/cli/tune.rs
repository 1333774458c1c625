use super::Outcome;
#[derive(clap::Args)]
pub struct Args {}
pub fn run(_: Args) -> crate::error::Result<Outcome> {
    Ok(Outcome::No)
}
