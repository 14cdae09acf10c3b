//! The `signal` property of a command or a service.

use serde::Deserialize;
use stepclock::Cx;

use crate::command::Command;
use crate::resource::{Kind, Mailbox, Property, ResourceError, Site};
use crate::wait::Signal;

#[derive(Deserialize, PartialEq)]
pub(super) struct Signalling {
    pub(super) handle: String,
    id: Option<String>,
}

/// Where one start reports to, and as whom.
pub(super) struct Sender {
    pub(super) mailbox: Mailbox,
    pub(super) id: String,
}

impl Signalling {
    pub(super) fn property() -> Property {
        let handle = Property::new("handle", Kind::Handle, "The handle to report to.");
        let id = "Who reports. The default is the resource's name.";
        let id =
            Property::new("id", Kind::String, id).check(|id| match id.as_str().map(str::len) {
                Some(1..=Signal::MAX_ID_BYTES) => Ok(()),
                _ => Err(format!("must have 1 to {} bytes", Signal::MAX_ID_BYTES)),
            });
        let signal = "Sets STEPCLOCK_URL and STEPCLOCK_ID. Each start withdraws that id's signal.";
        Property::new("signal", Kind::Object(vec![handle.required(), id]), signal)
    }

    /// Takes back the signal of the start before, if there is to be a signal.
    pub(super) async fn begin(
        this: Option<&Self>,
        cx: &Cx,
        site: &Site,
    ) -> Result<Option<Sender>, ResourceError> {
        let Some(Self { handle, id }) = this else {
            return Ok(None);
        };
        let mailbox = site.mailbox(handle)?;
        if id.is_none() {
            for former in site.former_paths() {
                site.withdraw(cx, &mailbox, former).await?;
            }
        }
        let id = id.as_deref().unwrap_or(site.name()).to_owned();
        site.withdraw(cx, &mailbox, &id).await?;
        Ok(Some(Sender { mailbox, id }))
    }
}

impl Sender {
    pub(super) fn tell(command: Command, sender: &Self) -> Command {
        (command.env("STEPCLOCK_URL", sender.mailbox.url())).env("STEPCLOCK_ID", &sender.id)
    }
}
