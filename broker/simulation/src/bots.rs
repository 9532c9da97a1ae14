//! Clients, and the unreliable network between them and the queue.

use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use botq_engine::{Error, RequestId};
use botq_protocol::{Code, Span, Token, limits};

use crate::model::{Model, RequestName};
use crate::world::World;
use crate::{Choices, Rig};

/// A request that can be sent any number of times.
pub trait Call: Debug {
    /// Puts it to the queue, and the answer to the model. Gives the tokens in the answer, or
    /// `None` if the sending came too late to be answered.
    fn perform(&self, rig: &mut Rig, model: &mut Model, sending: &Sending) -> Option<Vec<Token>>;
}

/// One arrival of a request at the queue.
pub struct Sending {
    pub id: RequestId,
    pub name: RequestName,
    pub bot: Arc<str>,
    /// Whether its bot has stopped waiting for an answer.
    is_over: bool,
}

#[derive(Clone)]
pub struct Request {
    name: RequestName,
    id: RequestId,
    first_sent: Span,
    call: Rc<dyn Call>,
}

pub struct Reply {
    name: RequestName,
    tokens: Vec<Token>,
}

pub struct Bots {
    /// For each bot, whether it names its requests by key instead of numbering them.
    is_keyed: Vec<bool>,
    sent: u64,
    /// One message in this many is lost.
    loss: usize,
    pub unanswered: Vec<Request>,
    /// Sendings that are still on their way, on connections that have been given up.
    pub stragglers: Vec<Request>,
    /// Those that bots have been told, and have not ended yet.
    pub tokens: Vec<Token>,
    pub used_tokens: Vec<Token>,
}

impl Sending {
    /// The answer as the model takes it.
    pub fn answer<T>(&self, result: Result<T, Error>) -> Option<Result<T, Code>> {
        match result {
            Ok(answer) => Some(Ok(answer)),
            Err(Error::Refused(why)) if why.code == Code::ResendTooOld && self.is_over => None,
            Err(Error::Refused(why)) => Some(Err(why.code)),
            Err(Error::Fault(fault)) => panic!("{fault}"),
        }
    }
}

impl Bots {
    pub fn choose(choices: &mut Choices) -> Self {
        Self {
            is_keyed: (0..choices.below(3) + 2).map(|_| choices.one_in(3)).collect(),
            sent: 0,
            loss: choices.pick(&[4, 10, 100]),
            unanswered: Vec::new(),
            stragglers: Vec::new(),
            tokens: Vec::new(),
            used_tokens: Vec::new(),
        }
    }

    pub fn receive(&mut self, reply: Reply) {
        if self.unanswered.extract_if(.., |request| request.name == reply.name).count() > 0 {
            self.tokens.extend(reply.tokens);
        }
    }

    pub fn lose_connections(&mut self) {
        self.stragglers.clear();
    }

    /// As clients do, gives up on requests that are too old to be recognised.
    pub fn give_up_old(&mut self, elapsed: Span) {
        for requests in [&mut self.unanswered, &mut self.stragglers] {
            requests.retain(|request| elapsed.0 - request.first_sent.0 <= limits::RESEND_AGE.0);
        }
    }

    /// What a sending of this request that leaves now carries.
    fn id(&self, (bot, number): RequestName) -> RequestId {
        if self.is_keyed[bot] {
            return RequestId::Keyed { key: u128::from(number).to_le_bytes(), fingerprint: number };
        }
        let numbers = self.unanswered.iter().filter(|it| it.name.0 == bot).map(|it| it.name.1);
        let lowest_unanswered = numbers.min().unwrap_or(number);
        RequestId::Numbered { client: [bot as u8; 16], number, lowest_unanswered }
    }
}

impl World {
    /// Sends a new request from any bot. It may be delayed, and its reply lost.
    pub fn send(&mut self, call: impl Call + 'static) {
        let bot = self.any_bot();
        let request = self.new_request(bot, call);
        self.transmit(request);
    }

    /// Sends a new request that gets through, and whose reply does too.
    pub fn send_surely(&mut self, call: impl Call + 'static) {
        let bot = self.any_bot();
        self.send_surely_from(bot, call);
    }

    pub fn send_surely_from(&mut self, bot: usize, call: impl Call + 'static) {
        let request = self.new_request(bot, call);
        self.arrive(&request, true);
        self.sync();
    }

    pub fn resend(&mut self, request: Request) {
        self.transmit(Request { id: self.bots.id(request.name), ..request });
    }

    fn any_bot(&mut self) -> usize {
        self.choices.below(self.bots.is_keyed.len())
    }

    fn new_request(&mut self, bot: usize, call: impl Call + 'static) -> Request {
        self.bots.sent += 1;
        let name = (bot, self.bots.sent);
        let id = self.bots.id(name);
        let request = Request { name, id, first_sent: self.elapsed, call: Rc::new(call) };
        self.bots.unanswered.push(request.clone());
        request
    }

    fn transmit(&mut self, request: Request) {
        if self.choices.one_in(self.bots.loss) {
            return self.bots.stragglers.push(request);
        }
        let is_heard = !self.choices.one_in(self.bots.loss);
        self.arrive(&request, is_heard);
    }

    pub fn arrive(&mut self, request: &Request, is_heard: bool) {
        let Request { name, id, call, .. } = request;
        let event = if self.model.has_answered(*name) { "repeated request" } else { "request" };
        self.note(event, (name, call));
        let is_over = self.bots.unanswered.iter().all(|other| other.name != *name);
        let sending =
            Sending { id: *id, name: *name, bot: format!("bot-{}", name.0).into(), is_over };
        let tokens = call.perform(&mut self.rig, &mut self.model, &sending);
        if tokens.is_none() {
            self.note("too late", name);
        }
        self.reply(tokens.filter(|_| is_heard).map(|tokens| Reply { name: *name, tokens }));
    }
}
