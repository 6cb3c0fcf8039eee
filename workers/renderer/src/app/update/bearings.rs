//! Keeping the branch, the list of steps, the turn's figures and the count of matches up to date.

use crate::app::App;
use crate::app::parts::lookups::{Lookup, Lookups};
use crate::app::parts::match_count::MatchCount;
use crate::app::parts::panel::Panel;
use domain::{Event, Record};
use proto::bearings::TurnMeter;
use proto::client::ToSession;
use proto::find::Spot;
use proto::request::{AnyAnswer, AnyRequest, Branch, FindMany, ListSteps, MeasureTurn, Refusal};

impl App {
    /// For a new connection, on which nothing has been asked yet.
    pub(super) fn take_bearings(&mut self) {
        self.lookups = Lookups::default();
        self.look_up(Lookup::Branch);
        self.look_up(Lookup::Matches);
        let seq = self.info().seq;
        if self.bearings.meter.seq != seq {
            self.bearings.meter = TurnMeter { seq, ..TurnMeter::default() };
        }
        if self.info().messages > 0 {
            self.look_up(Lookup::Steps);
            self.look_up(Lookup::Turn);
        }
    }

    /// The transcript has had the record applied already.
    pub(super) fn keep_bearings(&mut self, record: &Record) {
        self.bearings.meter.apply(record);
        self.bearings.steps_are_of_earlier_turn |= matches!(
            record.event,
            Event::Prompted { .. } | Event::ShellStarted { .. } | Event::CompactionStarted { prompt: Some(_), .. }
        );
        match record.event {
            Event::ToolSucceeded { part, .. } => {
                let tool = self.transcript.window().latest().and_then(|latest| latest.call(part));
                match tool.map(|tool| &*tool.name) {
                    Some("todowrite") => {
                        self.bearings.steps_are_of_earlier_turn = false;
                        self.look_up(Lookup::Steps);
                    }
                    Some("bash") => self.look_up(Lookup::Branch),
                    _ => {}
                }
            }
            Event::Prompted { .. } | Event::TurnEnded { .. } => self.look_up(Lookup::Branch),
            Event::RevertStaged { .. } | Event::RevertCleared { .. } => self.look_up(Lookup::Steps),
            _ => {}
        }
    }

    pub(super) fn count_matches(&mut self) {
        self.match_count = MatchCount::starting_at(Spot::end_of(self.info().messages));
        self.look_up(Lookup::Matches);
    }

    pub(super) fn look_up(&mut self, lookup: Lookup) {
        if self.connection.is_open()
            && let Some(request) = self.request_for(lookup)
            && self.lookups.begin(lookup)
        {
            self.send(ToSession::Ask(lookup.id(), request));
        }
    }

    fn request_for(&self, lookup: Lookup) -> Option<AnyRequest> {
        let session = self.settings.session().clone();
        Some(match lookup {
            Lookup::Branch => Branch { directory: self.settings.directory().into() }.into(),
            Lookup::Steps => ListSteps { session }.into(),
            Lookup::Turn => MeasureTurn { session }.into(),
            Lookup::Matches => {
                let words = self.panel.as_ref().and_then(Panel::searched).filter(|words| !words.is_empty())?;
                FindMany { session, words: words.into(), from: self.match_count.next()? }.into()
            }
        })
    }

    pub(super) fn looked_up(&mut self, lookup: Lookup, answer: Result<AnyAnswer, Refusal>) {
        if !self.lookups.end(lookup) {
            return self.look_up(lookup);
        }
        match answer {
            Ok(AnyAnswer::Branch(branch)) => self.bearings.branch = branch,
            Ok(AnyAnswer::ListSteps(steps)) => self.bearings.steps = steps,
            // A turn has begun since, and has been measured from its start.
            Ok(AnyAnswer::MeasureTurn(_)) if self.bearings.meter.started_ms.is_some() => {}
            Ok(AnyAnswer::MeasureTurn(meter)) if meter.seq < self.info().seq => self.look_up(lookup),
            Ok(AnyAnswer::MeasureTurn(meter)) => self.bearings.meter = *meter,
            Ok(AnyAnswer::FindMany(matches)) => {
                self.match_count.add(matches);
                self.look_up(lookup);
            }
            // The figure is left out. The transcript, or the search itself, says what cannot be read.
            _ => {}
        }
    }
}
