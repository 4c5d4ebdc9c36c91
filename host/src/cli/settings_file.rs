//! The TOML file of settings. Its values become the flags' defaults, so each is defined once.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgMatches, Command};

/// Parses the process's arguments, over the file that `--config` names if there is one.
pub fn matches(command: Command) -> Result<ArgMatches> {
    let matches = command.clone().get_matches();
    let Some((name, given)) = matches.subcommand() else { return Ok(matches) };
    let (Ok(Some(file)), Some(subcommand)) =
        (given.try_get_one::<PathBuf>("config"), command.find_subcommand(name))
    else {
        return Ok(matches);
    };
    let subcommand = with_defaults(subcommand.clone(), file)
        .with_context(|| format!("in {}", file.display()))?;
    Ok(command.mut_subcommand(name, |_| subcommand).get_matches())
}

fn with_defaults(mut command: Command, file: &Path) -> Result<Command> {
    let text = std::fs::read_to_string(file)?;
    // The parser's own report quotes the line, which may hold a secret.
    let table = text.parse::<toml::Table>().map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.split('\n').count(), error.message())
    })?;
    for (key, value) in table {
        let id = key.replace('-', "_");
        let Some(flag) =
            command.get_arguments().find(|flag| flag.get_id() == &*id && id != "config")
        else {
            bail!("`{key}` is not a setting; `feedloom serve --help` lists them");
        };
        let values = value.as_array().cloned().unwrap_or(vec![value]);
        let texts: Vec<String> = values
            .iter()
            .map(|value| value.as_str().map_or(value.to_string(), str::to_owned))
            .collect();
        let alone = Command::new("").arg(
            clap::Arg::new(id.clone()).last(true).value_parser(flag.get_value_parser().clone()),
        );
        for text in &texts {
            if let Err(error) = alone.clone().try_get_matches_from(["", "--", text]) {
                let cause = std::error::Error::source(&error)
                    .map_or(error.kind().to_string(), ToString::to_string);
                bail!("the value of `{key}` is not valid: {cause}");
            }
        }
        command = command.mut_arg(id, |flag| flag.default_values(texts));
    }
    Ok(command)
}
