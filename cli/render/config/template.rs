//! A `template` block.

use std::time::Duration;

use super::{Exec, flattened, only, unsupported};
use crate::duration;
use crate::render::hcl::{Setting, Value};

#[derive(Default)]
pub(in crate::render) struct Template {
    pub(in crate::render) source: Option<String>,
    pub(in crate::render) contents: Option<String>,
    pub(in crate::render) destination: Option<String>,
    pub(in crate::render) exec: Exec,
    pub(in crate::render) wait: Wait,
    pub(in crate::render) mode: Option<u32>,
    pub(in crate::render) user: String,
    pub(in crate::render) group: String,
    pub(in crate::render) backup: bool,
    pub(in crate::render) left_delimiter: Option<String>,
    pub(in crate::render) right_delimiter: Option<String>,
    pub(in crate::render) error_on_missing_key: bool,
    pub(in crate::render) are_errors_fatal: Option<bool>,
}

#[derive(Clone, Copy, Default)]
pub(in crate::render) struct Wait {
    is_enabled: Option<bool>,
    min: Option<Duration>,
    max: Option<Duration>,
}

impl Template {
    pub(super) fn read(whole: &Setting, block: &[Setting]) -> Result<Self, String> {
        let mut template = Self::default();
        for setting in block
            .iter()
            .flat_map(|setting| flattened(setting, "template."))
        {
            template.set(&setting)?;
        }
        match (&template.source, &template.contents) {
            (None, None) => Err(whole.problem("needs a source, or contents")),
            (Some(_), Some(_)) => Err(whole.problem("cannot have both a source and contents")),
            _ => Ok(template),
        }
    }

    fn set(&mut self, setting: &Setting) -> Result<(), String> {
        let name = setting.name.strip_prefix("template.").unwrap_or_default();
        let text = || Ok::<_, String>(Some(setting.text()?).filter(|it| !it.is_empty()));
        match name {
            "source" => self.source = text()?,
            "contents" => self.contents = text()?,
            "destination" => self.destination = text()?,
            "command" => self.exec.set("command", setting)?,
            "command_timeout" => self.exec.set("timeout", setting)?,
            "backup" => self.backup = setting.truth()?,
            "create_dest_dirs" => only(setting, true)?,
            "error_fatal" => self.are_errors_fatal = Some(setting.truth()?),
            "error_on_missing_key" => self.error_on_missing_key = setting.truth()?,
            "left_delimiter" => self.left_delimiter = text()?,
            "right_delimiter" => self.right_delimiter = text()?,
            "perms" => self.mode = Some(mode(setting)?).filter(|&it| it != 0),
            "user" | "uid" => self.user = setting.text()?,
            "group" | "gid" => self.group = setting.text()?,
            "function_denylist" | "function_blacklist" => {
                if setting
                    .texts()?
                    .iter()
                    .any(|it| it != "plugin" && it != "writeToFile")
                {
                    return Err(setting.problem(
                        "can only have plugin and writeToFile, which no template can call",
                    ));
                }
            }
            "sandbox_path" if text()?.is_none() => {}
            "wait" => self.wait.set("", setting)?,
            "exec.splay" | "exec.reload_signal" | "exec.kill_signal" | "exec.kill_timeout" => {
                return Err(unsupported(setting));
            }
            _ => match name.split_once('.') {
                Some(("exec", inner)) => self.exec.set(inner, setting)?,
                Some(("wait", inner)) => self.wait.set(inner, setting)?,
                _ => return Err(unsupported(setting)),
            },
        }
        Ok(())
    }
}

/// A text is octal, and so is a number that begins with 0. Any other is decimal, as in JSON.
fn mode(setting: &Setting) -> Result<u32, String> {
    let radix = match &setting.value {
        Value::Bare(digits) if !digits.starts_with('0') => 10,
        _ => 8,
    };
    let mode = u32::from_str_radix(&setting.text()?, radix).ok();
    let most = if radix == 8 { 0o7777 } else { 0o777 };
    mode.filter(|&it| it <= most)
        .ok_or_else(|| setting.problem("must be octal permissions, such as 0644"))
}

impl Wait {
    /// `name` is that of the setting inside the block, or empty for the form `MIN:MAX`.
    pub(super) fn set(&mut self, name: &str, setting: &Setting) -> Result<(), String> {
        match name {
            "enabled" => self.is_enabled = Some(setting.truth()?),
            "min" => self.min = Some(setting.duration()?),
            "max" => self.max = Some(setting.duration()?),
            "" => {
                let parts: Result<Vec<_>, _> =
                    setting.text()?.split(':').map(duration::parse).collect();
                let (min, max) = match parts.as_deref() {
                    Ok([min]) => (*min, None),
                    Ok([min, max]) if min <= max => (*min, Some(*max)),
                    _ => {
                        return Err(setting.problem(
                            "must be like \"2s\" or \"2s:10s\", with the shorter time first",
                        ));
                    }
                };
                *self = Self {
                    is_enabled: None,
                    min: Some(min),
                    max,
                };
            }
            _ => return Err(unsupported(setting)),
        }
        Ok(())
    }

    /// The least and the longest wait, if there is one.
    pub(in crate::render) fn bounds(self) -> Option<(Duration, Duration)> {
        let min = self.min.filter(|_| self.is_enabled != Some(false))?;
        Some((min, self.max.unwrap_or(min.saturating_mul(4))))
    }
}
