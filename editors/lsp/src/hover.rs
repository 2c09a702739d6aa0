//! Explains what is written: hovers, the signature of the call being typed, and inferred types.

use lsp_types::{
    Documentation, Hover, HoverContents, HoverParams, InlayHint, InlayHintKind, InlayHintParams,
    MarkupContent, MarkupKind, ParameterInformation, ParameterLabel, SignatureHelp, SignatureHelpParams,
    SignatureInformation,
};
use spmd_check::index::{CallRecord, Description};

use crate::workspace::{Cursor, Workspace};
use crate::{client, uri};

/// The call whose arguments are being typed.
pub struct OpenCall<'v> {
    pub callee: Description,
    call: &'v CallRecord,
    /// The position of the argument at the cursor, which may not have been begun.
    argument: usize,
}

pub fn hover(workspace: &mut Workspace, params: HoverParams) -> Option<Hover> {
    let cursor = workspace.cursor(&params.text_document_position_params)?;
    let (index, kind) = (cursor.view.index(), workspace.client.markup(client::HOVER_FORMAT));
    let code = |text: &str| match kind {
        MarkupKind::Markdown => format!("```spmd\n{text}\n```\n"),
        MarkupKind::PlainText => format!("{text}\n"),
    };
    let (span, value) = match cursor.symbol().and_then(|(span, symbol)| Some((span, index.describe(symbol)?)))
    {
        Some((span, description)) => {
            let owner = description.owner.iter().map(|owner| format!("# On {owner}\n"));
            let mut text = code(&owner.chain([description.declaration.clone()]).collect::<String>());
            text.extend(prose(&description, &kind).map(|prose| format!("\n{prose}")));
            (span, text)
        }
        None => index
            .type_at(cursor.file(), cursor.offset)
            .filter(|(_, ty)| ty != "()")
            .map(|(span, ty)| (span, code(&ty)))?,
    };
    let range = workspace.lines(&cursor.view, cursor.file()).range(span);
    Some(Hover { contents: HoverContents::Markup(MarkupContent { kind, value }), range: Some(range) })
}

pub fn signature(workspace: &mut Workspace, params: SignatureHelpParams) -> Option<SignatureHelp> {
    let cursor = workspace.cursor(&params.text_document_position_params)?;
    let call = OpenCall::at(&cursor)?;
    let Description { declaration, parameters, .. } = &call.callee;
    // The protocol has these offsets in UTF-16, whatever the encoding of positions.
    let units = |end: usize| declaration[..end].encode_utf16().count() as u32;
    let mut end = declaration.find(['(', '{']).unwrap_or(0);
    let labels = parameters.iter().filter_map(|(_, written)| {
        let start = end + declaration[end..].find(written)?;
        end = start + written.len();
        let label = if workspace.client.has(client::LABEL_OFFSETS) {
            ParameterLabel::LabelOffsets([units(start), units(end)])
        } else {
            ParameterLabel::Simple(written.clone())
        };
        Some(ParameterInformation { label, documentation: None })
    });
    let signature = SignatureInformation {
        label: declaration.clone(),
        documentation: documentation(&call.callee, workspace.client.markup(client::SIGNATURE_FORMAT)),
        parameters: Some(labels.collect()),
        active_parameter: None,
    };
    Some(SignatureHelp {
        signatures: vec![signature],
        active_signature: Some(0),
        active_parameter: Some(call.parameter() as u32),
    })
}

pub fn hints(workspace: &mut Workspace, params: InlayHintParams) -> Option<Vec<InlayHint>> {
    let view = workspace.view(&uri::to_path(&params.text_document.uri))?;
    let lines = workspace.lines(&view, view.main().file);
    let shown = lines.offset(params.range.start)..=lines.offset(params.range.end);
    let inferred =
        view.index().inferred_types(view.main().file).filter(|(span, _)| shown.contains(&span.end));
    let hints = inferred.map(|(span, ty)| InlayHint {
        position: lines.position(span.end),
        label: format!(": {ty}").into(),
        kind: Some(InlayHintKind::TYPE),
        text_edits: None,
        tooltip: None,
        padding_left: None,
        padding_right: None,
        data: None,
    });
    Some(hints.collect())
}

pub fn documentation(description: &Description, kind: MarkupKind) -> Option<Documentation> {
    let value = prose(description, &kind)?;
    Some(match kind {
        MarkupKind::Markdown => Documentation::MarkupContent(MarkupContent { kind, value }),
        MarkupKind::PlainText => Documentation::String(value),
    })
}

/// The doc comment and the MPI names.
fn prose(description: &Description, kind: &MarkupKind) -> Option<String> {
    let mut in_example = false;
    let lines = description.doc.iter().flat_map(|doc| doc.lines()).filter_map(|line| {
        let is_fence = line.starts_with("```");
        in_example ^= is_fence;
        match kind {
            MarkupKind::Markdown if in_example && line == "```" => Some("```spmd".into()),
            MarkupKind::PlainText if is_fence => None,
            MarkupKind::PlainText if in_example => Some(format!("    {line}")),
            _ => Some(line.into()),
        }
    });
    let mut text = lines.collect::<Vec<String>>().join("\n");
    if !description.mpi.is_empty() {
        text += &format!("\n\nIn MPI: `{}`", description.mpi.join("`, `"));
    }
    (!text.is_empty()).then_some(text)
}

impl<'v> OpenCall<'v> {
    pub fn at(cursor: &'v Cursor) -> Option<OpenCall<'v>> {
        // The brackets of a call that is not closed yet end with its last token.
        let before = cursor.before().trim_end();
        let (index, offset) = (cursor.view.index(), before.len() as u32);
        let is_inside = |call: &&CallRecord| {
            let is_closed = offset == call.brackets.end
                && before.ends_with(')')
                && call.arguments.last().is_none_or(|(last, _)| last.end < offset);
            offset > call.brackets.start && !is_closed
        };
        let call = index.calls_at(cursor.file(), offset).into_iter().find(is_inside)?;
        let is_past =
            |end: u32| before.get(end as usize..).is_some_and(|after| after.trim_start().starts_with(','));
        let argument = call.arguments.iter().take_while(|(span, _)| is_past(span.end)).count();
        Some(OpenCall { callee: index.describe(call.callee)?, call, argument })
    }

    /// The parameters that the argument at the cursor could name, each with how it is declared.
    pub fn nameable(&self) -> impl Iterator<Item = &(String, String)> {
        let is_taken = move |position: usize, name: &str| {
            let mut others =
                self.call.arguments.iter().enumerate().filter(|(other, _)| *other != self.argument);
            others.any(|(other, (_, given))| {
                given.as_ref().map_or(other == position && other < self.argument, |given| given == name)
            })
        };
        let parameters = self.callee.parameters.iter().enumerate();
        parameters
            .filter(move |(position, (name, written))| !is_taken(*position, name) && !is_rest(written))
            .map(|(_, each)| each)
    }

    /// The position of the parameter that the argument at the cursor is for.
    fn parameter(&self) -> usize {
        let parameters = &self.callee.parameters;
        match self.call.arguments.get(self.argument) {
            Some((_, Some(name))) => {
                parameters.iter().position(|(each, _)| each == name).unwrap_or(parameters.len())
            }
            _ => parameters
                .iter()
                .position(|(_, written)| is_rest(written))
                .map_or(self.argument, |rest| rest.min(self.argument)),
        }
    }
}

fn is_rest(parameter: &str) -> bool {
    parameter.contains("...")
}
