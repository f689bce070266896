//! Gathers libpq's connection parameters. The URL comes first, then its service's section, then the environment.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

/// Gives the value of an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Each parameter that is understood, and the variable that sets it where the URL does not.
const KNOWN: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

/// These change nothing here: text always travels as UTF-8, by protocol 3.0, with no compression and no Kerberos.
const WITHOUT_EFFECT: &[&str] =
    &["client_encoding", "gssdelegation", "gsslib", "krbsrvname", "max_protocol_version", "sslcompression"];

struct Parameter {
    /// The value is kept as bytes, since a password need not be UTF-8.
    value: Vec<u8>,
    /// How a message names the place where it was set.
    label: String,
}

#[derive(Default)]
pub struct Parameters {
    values: BTreeMap<String, Parameter>,
    home: Option<PathBuf>,
}

impl Parameters {
    pub fn gather(url: &str, environment: Environment) -> Result<Self, String> {
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let mut parameters = Self { home: variable("HOME").map(PathBuf::from), ..Self::default() };
        parameters.read_url(url)?;
        if let Some(service) = parameters.get("service").map(String::from).or_else(|| variable("PGSERVICE")) {
            let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| parameters.in_home(".pg_service.conf"));
            let shared = variable("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
            parameters.read_service(&service, own.into_iter().chain(shared))?;
        }
        for (key, name) in KNOWN {
            if let Some(name) = name
                && let Some(value) = variable(name)
            {
                parameters.set_default(key, value.into(), name.to_string());
            }
        }
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            parameters.set_default("sslmode", "require".into(), "PGREQUIRESSL".into());
        }
        Ok(parameters)
    }

    /// Returns the parameter's value, or `None` if it is unset or empty.
    pub fn bytes(&self, key: &str) -> Option<&[u8]> {
        self.values.get(key).map(|parameter| &parameter.value[..]).filter(|value| !value.is_empty())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.bytes(key)?).ok()
    }

    /// Splits a comma-separated parameter, such as `host` or `port`, into its value for each host.
    pub fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).map(|value| value.split(',').collect()).unwrap_or_default()
    }

    /// The parameter's name, or that of the variable which set it.
    pub fn label<'a>(&'a self, key: &'a str) -> &'a str {
        self.values.get(key).map_or(key, |parameter| &parameter.label)
    }

    /// What the parameter's value stands for among `choices`, if it is set.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.get(key) else { return Ok(None) };
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)) {
            Some((_, chosen)) => Ok(Some(*chosen)),
            None => {
                let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                Err(format!("{} has a value that is not supported; use one of: {}", self.label(key), names.join(", ")))
            }
        }
    }

    /// Returns the parameter as a number. As in libpq, one below 1 asks for the default, and gives `None`.
    pub fn positive(&self, key: &str) -> Result<Option<u32>, String> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let number: i32 = value.trim().parse().map_err(|_| format!("{} must be a whole number", self.label(key)))?;
        Ok(u32::try_from(number).ok().filter(|number| *number > 0))
    }

    /// Fails if the parameter is set.
    pub fn refuse(&self, key: &str, way_out: &str) -> Result<(), String> {
        match self.get(key) {
            Some(_) => Err(format!("{} is not supported; {way_out}", self.label(key))),
            None => Ok(()),
        }
    }

    /// One of libpq's files in the home folder, if it exists.
    pub fn in_home(&self, path: &str) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(path)).filter(|path| path.exists())
    }

    fn set_default(&mut self, key: &str, value: Vec<u8>, label: String) {
        self.values.entry(key.into()).or_insert(Parameter { value, label });
    }

    fn set_from_url(&mut self, key: &str, value: Vec<u8>) -> Result<(), String> {
        if key != "password" && str::from_utf8(&value).is_err() {
            return Err(format!("{key} in the PostgreSQL URL is not UTF-8"));
        }
        self.values.insert(key.into(), Parameter { value, label: key.into() });
        Ok(())
    }

    fn read_url(&mut self, url: &str) -> Result<(), String> {
        // SQLAlchemy names its driver in the scheme, and people paste such URLs.
        let scheme = url.split_once("://").map(|(scheme, rest)| (scheme.split('+').next(), rest));
        let Some((Some("postgres" | "postgresql"), rest)) = scheme else {
            return Err("a PostgreSQL URL starts with postgres://".into());
        };
        let (login, rest) = rest.split_once('@').filter(|(login, _)| !has_parameters(login)).unwrap_or(("", rest));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        // A second `@` means that part of a password would be read as the host, which error messages show.
        if place.contains('@') {
            return Err("the PostgreSQL URL is ambiguous; write an @ in its password as %40".into());
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (addresses, database) = place.split_once('/').unwrap_or((place, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(split_address).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.set_from_url(key, percent_decode_str(value).collect())?;
        }
        self.read_query(query)
    }

    fn read_query(&mut self, query: &str) -> Result<(), String> {
        // A password that was not percent-encoded can spill into what looks like a parameter's name. An unknown name is
        // then left out of the error.
        let mut may_be_password = query.contains('@');
        let mut hosts: Vec<Vec<u8>> = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let unreadable = "the PostgreSQL URL has a parameter that cannot be read; write each as name=value, \
                and percent-encode any password";
            let (key, value) = pair.split_once('=').ok_or(unreadable)?;
            let key = percent_decode_str(key).decode_utf8_lossy();
            let (key, value) = canonical(&key, value);
            let value: Vec<u8> = percent_decode_str(value).collect();
            match key {
                // SQLAlchemy writes one `host` parameter for each host, so they are joined.
                "host" => {
                    hosts.push(value);
                    self.set_from_url(key, hosts.join(&b','))?;
                }
                _ if is_known(key) => self.set_from_url(key, value)?,
                _ if may_be_password => return Err(unreadable.into()),
                _ => return Err(format!("`{}` in the PostgreSQL URL is not supported; remove it", key.escape_debug())),
            }
            may_be_password |= key == "password";
        }
        Ok(())
    }

    /// Reads the section `[service]` of the first file that has one.
    fn read_service(&mut self, service: &str, files: impl Iterator<Item = PathBuf>) -> Result<(), String> {
        let heading = format!("[{service}]");
        for path in files.filter(|path| path.exists()) {
            let shown = path.display();
            let text = std::fs::read_to_string(&path).map_err(|error| format!("cannot read {shown}: {error}"))?;
            let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            if !lines.any(|line| line == heading) {
                continue;
            }
            for line in lines.take_while(|line| !line.starts_with('[')) {
                let malformed = || format!("{shown} has a line in {heading} that is not name=value");
                let (key, value) = line.split_once('=').ok_or_else(malformed)?;
                let (key, value) = canonical(key.trim(), value.trim());
                if !is_known(key) {
                    return Err(format!("`{}` in {shown} is not supported; remove it", key.escape_debug()));
                }
                self.set_default(key, value.into(), format!("{key} in {shown}"));
            }
            return Ok(());
        }
        Err(format!("no file defines the service {heading}, which `service` or PGSERVICE names; set PGSERVICEFILE"))
    }
}

/// Returns whether this start of a URL reaches into its query, so that an `@` after it is part of a parameter's value.
fn has_parameters(start: &str) -> bool {
    let first = start.split_once('?').and_then(|(_, query)| query.split_once('='));
    first.is_some_and(|(key, value)| is_known(canonical(key, value.split('&').next().unwrap_or(value)).0))
}

fn is_known(key: &str) -> bool {
    KNOWN.iter().any(|(known, _)| *known == key) || WITHOUT_EFFECT.contains(&key)
}

/// Translates the parameter names of JDBC, old libpq and tokio-postgres to those of current libpq.
fn canonical<'a>(key: &'a str, value: &'a str) -> (&'a str, &'a str) {
    match (key, value) {
        ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
        ("requiressl", "0") => ("sslmode", "prefer"),
        ("keepalives_retries", _) => ("keepalives_count", value),
        _ => (key, value),
    }
}

/// Splits `host:port` or `[::1]:port`. A part that is missing is empty.
fn split_address(address: &str) -> (&str, &str) {
    match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}
