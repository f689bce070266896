//! Connecting as libpq would. `.ci/services/connections.sh` starts the server for the tests that need one.

mod logins;
mod parameters;

use unstale_postgres::{Error, Server};

type Variables<'a> = &'a [(&'a str, &'a str)];

fn parse(url: &str, variables: Variables) -> Result<Server, Error> {
    Server::parse_with(url, &|name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
}
