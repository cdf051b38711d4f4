use std::net::{Ipv4Addr, UdpSocket};

/// How far a Cluster node's bus port lies above its client port.
const BUS_OFFSET: u16 = 10_000;

/// A TCP port number that no other test will pick while this value lives, even when its server is down.
///
/// The claim is a UDP socket with the same number: every process sees it, and it ends with its owner.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn claim() -> Self {
        (0..1000)
            .find_map(|_| {
                // With its bus port, this stays below the range that the kernel gives to outgoing connections.
                let number = fastrand::u16(12_000..12_000 + BUS_OFFSET);
                let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                Some(Self { number, _claim: claim })
            })
            .expect("a free loopback port")
    }
}
