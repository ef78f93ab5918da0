//! Compiling a shader that is named on the command line, with no case around it.

use std::rc::Rc;

use crate::base::{At, Source, Stop, parse_toml};
use crate::case::ShaderSpec;
use crate::format::{self, Form};
use crate::shader::{Request, Shader, Toolbox, compile};

/// With `call`, for calling that function.
pub(super) fn compiled(table: &format::Shader, call: Option<&str>, tools: &Toolbox) -> Result<Rc<Shader>, Stop> {
    let here = Rc::new(Source { path: "case.toml".into(), text: format::to_text(table) });
    let spec = ShaderSpec::new("main".into(), Form::read(&parse_toml(&here.text)?)?)?;
    let call: Option<At<String>> = call.map(Into::into);
    compile(Request { call: call.as_ref(), entry: spec.entry_name(), ..Request::new(&here, &spec) }, tools).map(Rc::new)
}
