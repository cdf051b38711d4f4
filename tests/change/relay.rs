//! A stand-in for the proxy of a hosted service, which sees each command and may hold it back or refuse it.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use keyward_testkit::Server;

/// Gives the relay's url. `refusal` gets the words of each command, and may give an error to answer with.
pub fn relay(server: &Server, refusal: impl Fn(&[Vec<u8>]) -> Option<&'static str> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, upstream) = (format!("redis://{}", listener.local_addr().unwrap()), server.address());
    let refusal = Arc::new(refusal);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (mut server, refusal) = (TcpStream::connect(&upstream).unwrap(), refusal.clone());
            let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            [&server, &client].iter().for_each(|socket| socket.set_nodelay(true).unwrap());
            thread::spawn(move || std::io::copy(&mut replies, &mut back));
            thread::spawn(move || {
                let mut requests = BufReader::new(client);
                while let Some(words) = read_command(&mut requests) {
                    // The server gives the error, so that replies stay in order.
                    let bytes = match refusal(&words) {
                        Some(error) => {
                            redis::cmd("EVAL").arg("return {err = ARGV[1]}").arg(0).arg(error).get_packed_command()
                        }
                        None => redis::Cmd::new().arg(&words).get_packed_command(),
                    };
                    _ = server.write_all(&bytes);
                }
                _ = server.shutdown(Shutdown::Both);
            });
        }
    });
    url
}

fn read_command(input: &mut impl BufRead) -> Option<Vec<Vec<u8>>> {
    fn length(input: &mut impl BufRead) -> Option<usize> {
        input.lines().next()?.ok()?.get(1..)?.parse().ok()
    }
    let words = (0..length(input)?).map(|_| {
        let mut word = vec![0; length(input)? + 2];
        input.read_exact(&mut word).ok()?;
        word.truncate(word.len() - 2);
        Some(word)
    });
    words.collect()
}

/// Whether the command is step 3 of a move, before which the key is under neither name.
pub fn is_publish(words: &[Vec<u8>]) -> bool {
    words[0] == b"EVALSHA" && words.iter().any(|word| word == b"publish")
}
