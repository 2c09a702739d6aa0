//! What the addresses in compiled code stand for.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use spmd_abi::Site;

use crate::generate::MachineCode;

#[derive(Default)]
pub struct CodeMap {
    /// The site of each call, by its return address.
    calls: FxHashMap<usize, Site>,
    /// By address.
    functions: BTreeMap<usize, CodeSymbol>,
}

struct CodeSymbol {
    name: String,
    length: usize,
    /// As [`MachineCode::lines`].
    lines: Vec<(usize, Site)>,
}

impl CodeMap {
    pub(crate) fn add(&mut self, address: usize, name: &str, code: MachineCode) {
        self.calls.extend(code.calls.into_iter().map(|(offset, site)| (address + offset, site)));
        self.functions
            .insert(address, CodeSymbol { name: name.into(), length: code.bytes.len(), lines: code.lines });
    }

    /// Each return address, with its site.
    pub fn calls(&self) -> impl Iterator<Item = (usize, Site)> {
        self.calls.iter().map(|(&address, &site)| (address, site))
    }

    pub fn contains(&self, return_address: usize) -> bool {
        self.calls.contains_key(&return_address)
    }

    /// The sites of a rank's chain of calls, innermost first, from its context's site and its return addresses.
    pub fn chain(&self, site: Site, return_addresses: &[usize]) -> Vec<Site> {
        let callers = return_addresses.iter().filter_map(|address| self.calls.get(address).copied());
        let mut callers = callers.filter(|&caller| caller != Site::INHERITED).peekable();
        // Library code works on behalf of the call that entered it, which is then on the stack too.
        callers.next_if_eq(&site);
        std::iter::once(site).chain(callers).collect()
    }

    /// Each function's address, length and name.
    pub fn functions(&self) -> impl Iterator<Item = (usize, usize, &str)> {
        self.functions.iter().map(|(&address, symbol)| (address, symbol.length, symbol.name.as_str()))
    }

    /// The line of an instruction, in the user's code that was compiled for a profile.
    pub fn site_of(&self, address: usize) -> Option<Site> {
        let (start, CodeSymbol { length, lines, .. }) = self.functions.range(..=address).next_back()?;
        let offset = Some(address - start).filter(|offset| offset < length)?;
        let (_, site) = *lines.get(lines.partition_point(|&(from, _)| from <= offset).saturating_sub(1))?;
        (site != Site::INHERITED).then_some(site)
    }
}
