//! Who sent a command. Ports come and go, so a client is a host, and the name that its connections gave themselves.

use foldhash::HashMap;
use keyward_client::client_field;
use keyward_core::name_text;

const MAX_CLIENTS: usize = 2000;
const MAX_CONNECTIONS: usize = 20_000;
/// A name can be masked only whole, so a longer one is left out rather than cut.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Client {
    pub host: String,
    /// As it was sent. It may hold a user's id or a token, so it is masked like a key before it is shown.
    pub name: Option<Box<[u8]>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Caller {
    pub client: u32,
    /// `None` once there are too many to remember.
    pub connection: Option<u32>,
}

pub struct Clients {
    /// The first stands for all those past the limit.
    pub all: Vec<Client>,
    pub addresses: Vec<String>,
    ids: HashMap<Client, u32>,
    by_origin: HashMap<Box<[u8]>, Caller>,
}

impl Clients {
    /// `list` is the reply to CLIENT LIST, which has the names of the connections made before the watch.
    pub fn new(list: &str) -> Self {
        let all = vec![Client { host: "(others)".into(), name: None }];
        let mut clients = Self { all, addresses: Vec::new(), ids: HashMap::default(), by_origin: HashMap::default() };
        for line in list.lines() {
            if let (Some(address), Some(name)) =
                (client_field(line, "addr"), client_field(line, "name").filter(|name| !name.is_empty()))
            {
                clients.name(address.as_bytes(), name.as_bytes());
            }
        }
        clients
    }

    #[inline]
    pub fn caller(&mut self, origin: &[u8]) -> Caller {
        self.by_origin.get(origin).copied().unwrap_or_else(|| self.name(origin, b""))
    }

    /// Whether the feed has shown the connection take another name since.
    pub fn is_renamed(&self, caller: Caller) -> bool {
        let latest = caller.connection.and_then(|id| self.by_origin.get(self.addresses[id as usize].as_bytes()));
        latest.is_some_and(|latest| latest.client != caller.client)
    }

    #[cold]
    pub fn name(&mut self, origin: &[u8], name: &[u8]) -> Caller {
        let address = name_text(origin);
        let host = address.rsplit_once(':').filter(|_| !address.starts_with("unix:")).map(|(host, _)| host);
        // The feed does not tell one connection to a unix socket from another.
        let name = (host.is_some() && (1..=MAX_NAME_BYTES).contains(&name.len())).then(|| name.into());
        let client = Client { host: host.unwrap_or(&address).into(), name };
        if self.all.len() < MAX_CLIENTS && !self.ids.contains_key(&client) {
            self.ids.insert(client.clone(), self.all.len() as u32);
            self.all.push(client.clone());
        }
        let mut caller = Caller { client: self.ids.get(&client).copied().unwrap_or(0), connection: None };
        if let Some(known) = self.by_origin.get_mut(origin) {
            known.client = caller.client;
            return *known;
        }
        if self.addresses.len() < MAX_CONNECTIONS {
            caller.connection = Some(self.addresses.len() as u32);
            self.addresses.push(address);
            self.by_origin.insert(origin.into(), caller);
        }
        caller
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_of_one_host_and_name_are_one_client_and_the_rest_are_bounded() {
        let mut clients =
            Clients::new("id=1 addr=[::1]:1 laddr=x:1 name=web lib-name=y\nid=2 addr=[::1]:2 name= age=1");
        let (web, unnamed) = (clients.caller(b"[::1]:1").client, clients.caller(b"[::1]:2").client);
        assert_ne!(web, unnamed);
        assert_eq!((clients.name(b"[::1]:3", b"web").client, clients.caller(b"[::1]:4").client), (web, unnamed));
        (0..30_000).for_each(|host| _ = clients.caller(format!("h{host}:1").as_bytes()));
        assert_eq!((clients.all.len(), clients.addresses.len()), (MAX_CLIENTS, MAX_CONNECTIONS));
    }
}
