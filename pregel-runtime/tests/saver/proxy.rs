//! A TCP relay in front of the test server, which loses or withholds its replies on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Relay,
    /// Cuts the connection in place of the next reply that reports one row, and then relays again.
    LoseReply,
    /// Lets no reply through.
    Silent,
}

pub struct Proxy {
    pub port: u16,
    pub mode: Arc<Mutex<Mode>>,
}

impl Proxy {
    pub fn start(server: &str) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.to_owned());
        let proxy = Proxy { port: listener.local_addr().unwrap().port(), mode: Arc::new(Mutex::new(Mode::Relay)) };
        let mode = proxy.mode.clone();
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let (client, server, mode) = (client.unwrap(), TcpStream::connect(&server).unwrap(), mode.clone());
                let (from, to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
                std::thread::spawn(move || relay(from, to, &Mutex::new(Mode::Relay)));
                std::thread::spawn(move || relay(server, client, &mode));
            }
        });
        proxy
    }

    pub fn set(&self, mode: Mode) {
        *self.mode.lock().unwrap() = mode;
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, mode: &Mutex<Mode>) {
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        // The end of a command tag such as `UPDATE 1`, and then the message that says the transaction is over.
        let reports_one_row = buffer[..length].windows(4).any(|bytes| bytes == b" 1\0Z");
        let mut mode = mode.lock().unwrap();
        if *mode == Mode::LoseReply && reports_one_row {
            *mode = Mode::Relay;
            break;
        }
        if *mode != Mode::Silent && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    // The other side may be closed already.
    let _ = to.shutdown(Shutdown::Both);
}
