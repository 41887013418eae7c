//! The hosts and origins that a browser may reach the server by.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, ensure};
use url::Url;

use crate::Environment;

pub struct Trust {
    /// `host:port` of each address that the server itself listens on.
    own: Vec<String>,
    /// Origins that the owner has listed, such as a proxy's.
    listed: Vec<String>,
    /// Each with a label, for the start-up banner. The first is the one for this computer.
    pub urls: Vec<(&'static str, String)>,
}

impl Trust {
    pub fn new(bound: SocketAddr, environment: &Environment) -> anyhow::Result<Self> {
        let networks = bound.ip().is_unspecified().then(sysinfo::Networks::new_with_refreshed_list).transpose()?;
        let networks = networks.iter().flat_map(|networks| networks.values()).flat_map(|it| it.ip_networks());
        Self::with_addresses(bound, networks.map(|network| network.addr).collect(), environment)
    }

    fn with_addresses(
        bound: SocketAddr,
        mut addresses: Vec<IpAddr>,
        environment: &Environment,
    ) -> anyhow::Result<Self> {
        // Browsers leave the default port out.
        let authority =
            |host: &str| if bound.port() == 80 { host.to_owned() } else { format!("{host}:{}", bound.port()) };
        let host = |address: IpAddr| if address.is_ipv6() { format!("[{address}]") } else { address.to_string() };
        let link_local = |address: &IpAddr| matches!(address, IpAddr::V6(it) if it.is_unicast_link_local());
        addresses.retain(|it| !it.is_loopback() && !link_local(it) && (it.is_ipv4() || bound.is_ipv6()));
        addresses.sort();
        addresses.insert(0, if bound.ip().is_unspecified() { [127, 0, 0, 1].into() } else { bound.ip() });

        let mut urls =
            Vec::from_iter(addresses.iter().map(|it| (label(*it), format!("http://{}", authority(&host(*it))))));
        let hosts = addresses.into_iter().map(host).chain(["localhost", "127.0.0.1", "[::1]"].map(String::from));
        let own = hosts.map(|host| authority(&host)).collect();

        let public = environment.get("YARDARM_PUBLIC_URL").map(|url| origin("YARDARM_PUBLIC_URL", url)).transpose()?;
        urls.extend(public.clone().map(|url| ("Public", url)));
        let mut listed = Vec::from_iter(public);
        for entry in environment.get("YARDARM_TRUSTED_ORIGINS").iter().flat_map(|list| list.split(',')) {
            if !entry.trim().is_empty() {
                listed.push(origin("YARDARM_TRUSTED_ORIGINS", entry)?);
            }
        }
        Ok(Self { own, listed, urls })
    }

    pub fn allows_host(&self, host: &str) -> bool {
        let listed = self.listed.iter().filter_map(|origin| Some(origin.split_once("://")?.1));
        self.own.iter().map(String::as_str).chain(listed).any(|known| known.eq_ignore_ascii_case(host))
    }

    /// An origin of the server's own must be the very one that the request went to: to a browser on
    /// another device, `localhost` is that device.
    pub fn allows_origin(&self, origin: &str, host: &str) -> bool {
        let is_same = origin.strip_prefix("http://").is_some_and(|authority| authority.eq_ignore_ascii_case(host));
        (is_same && self.own.iter().any(|own| own.eq_ignore_ascii_case(host)))
            || self.listed.iter().any(|it| it == origin)
    }

    /// Whether the browser came through a listed HTTPS origin. Forwarding headers are never believed.
    pub fn is_https(&self, origin: Option<&str>, host: &str) -> bool {
        let mut secure = self.listed.iter().filter(|listed| listed.starts_with("https://"));
        secure.any(|listed| {
            origin.map_or(listed["https://".len()..].eq_ignore_ascii_case(host), |origin| origin == listed)
        })
    }
}

fn origin(variable: &str, text: &str) -> anyhow::Result<String> {
    let example = || format!("{variable} has {:?}, which is not an origin such as https://yard.example", text.trim());
    let url = Url::parse(text.trim()).with_context(example)?;
    ensure!(["http", "https"].contains(&url.scheme()) && url.path() == "/" && !text.contains('*'), example());
    Ok(url.origin().ascii_serialization())
}

fn label(address: IpAddr) -> &'static str {
    let tailscale =
        ["100.64.0.0/10", "fd7a:115c:a1e0::/48"].map(|range| range.parse::<ipnet::IpNet>().expect("a range"));
    match address {
        _ if address.is_loopback() => "Local",
        _ if tailscale.iter().any(|range| range.contains(&address)) => "Tailscale",
        _ => "LAN",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trust(listed: &str) -> Trust {
        let addresses = ["127.0.0.1", "100.101.102.103", "192.168.1.20", "fe80::1"].map(|it| it.parse().unwrap());
        let environment = [("YARDARM_TRUSTED_ORIGINS".into(), listed.into())].into();
        Trust::with_addresses("0.0.0.0:3000".parse().unwrap(), addresses.into(), &environment).unwrap()
    }

    #[test]
    fn a_network_bind_lists_its_lan_and_tailscale_urls() {
        let expected = [
            ("Local", "http://127.0.0.1:3000"),
            ("Tailscale", "http://100.101.102.103:3000"),
            ("LAN", "http://192.168.1.20:3000"),
        ];
        assert_eq!(trust("").urls, expected.map(|(label, url)| (label, url.to_owned())));
    }

    #[test]
    fn an_origin_must_be_the_host_itself_or_listed() {
        let trust = trust(" https://yard.example/ ,");
        assert!(trust.allows_origin("http://192.168.1.20:3000", "192.168.1.20:3000"));
        assert!(trust.allows_origin("https://yard.example", "127.0.0.1:3000"));
        assert!(trust.allows_host("yard.example") && trust.is_https(None, "yard.example"));
        assert!(!trust.allows_origin("http://localhost:3000", "192.168.1.20:3000"));
        assert!(!trust.allows_origin("http://localhost:3001", "localhost:3000"));
        assert!(!trust.allows_origin("http://yard.example", "yard.example"));
        assert!(!trust.allows_host("localhost:3001") && !trust.is_https(None, "localhost:3000"));
    }
}
