//! Rules about how one channel is used.

use super::{about, label};
use crate::wiring::verify::NONE;
use crate::wiring::verify::finding::{Finding, HELP, Rule, Site, allows};
use crate::wiring::verify::survey::Survey;
use crate::wiring::{Hazard, Kind, Message, Presence, Wiring};

/// A barrier has no value, so it is neither read nor an output.
pub(crate) const fn barriers_are_not_read(wiring: &Wiring<'_>, survey: &Survey<'_>) -> Option<Finding> {
    each!(id, channel, wiring.channels, {
        if !matches!(channel.kind, Kind::Barrier(_)) {
            continue;
        }
        let reader = survey.channels[id].reader;
        let message = about(channel.name).text(" is a barrier, which has no value, but ");
        if reader != NONE {
            let message = message.name(label(wiring, reader)).text(" reads it").text(HELP);
            let message =
                message.text("remove the parameter; `subscribe = \"").text(channel.name).text("\"` waits for it");
            return Finding::new(Rule::BarrierRead, Site::Channel(id), message);
        }
        if !matches!(channel.output, Presence::No) {
            let message = message.text("it is an output").text(HELP).text("remove `#[output]`");
            return Finding::new(Rule::BarrierRead, Site::Channel(id), message);
        }
    });
    None
}

/// Every channel is read, written or subscribed to, or is an input or an output.
pub(crate) const fn every_channel_is_used(wiring: &Wiring<'_>, survey: &Survey<'_>) -> Option<Finding> {
    each!(id, channel, wiring.channels, {
        let uses = &survey.channels[id];
        if uses.writer == NONE
            && uses.reader == NONE
            && uses.subscriber == NONE
            && uses.barrier == NONE
            && matches!((channel.input, channel.output), (Presence::No, Presence::No))
        {
            let message = Message::new().text("nothing uses the channel ").name(channel.name).text(HELP);
            let message = message.text("remove it, or have a node read it, write it or subscribe to it");
            return Finding::new(Rule::UnusedChannel, Site::Channel(id), message);
        }
    });
    None
}

/// Hazard: a channel that is read, subscribed to or an output has a writer. An input, a default and a reducer's start
/// count as writes.
pub(crate) const fn every_channel_is_written(wiring: &Wiring<'_>, survey: &Survey<'_>) -> Option<Finding> {
    each!(id, channel, wiring.channels, {
        let uses = &survey.channels[id];
        if uses.writer != NONE || !survey.is_never_written(wiring, id) || allows(channel.allow, Hazard::NeverWritten) {
            continue;
        }
        let message = Message::new().text("nothing writes the channel ").name(channel.name).text(", but ");
        let message = if uses.reader != NONE {
            message.name(label(wiring, uses.reader)).text(" reads it")
        } else if uses.subscriber != NONE {
            message.name(label(wiring, uses.subscriber)).text(" subscribes to it")
        } else if uses.barrier != NONE {
            message.name(wiring.channels[uses.barrier].name).text(" takes its names from it")
        } else {
            message.text("it is an output")
        };
        let message = message.text(HELP).text("add it to a node's `write`, mark it `#[input]`, or give it a default");
        return Finding::on_channel(Hazard::NeverWritten, id, channel, message);
    });
    None
}
