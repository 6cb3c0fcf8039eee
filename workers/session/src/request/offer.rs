//! Which tools are worth offering. One that can never be called would only cost tokens and wasted steps.

use proto::Loan;

pub(super) fn can_be_called(loan: &Loan, tool: &str) -> bool {
    let also_needed = match tool {
        "grep" | "glob" => Some("read"),
        // Only a command can start a job.
        "job" => Some("bash"),
        _ => None,
    };
    let is_off = |switch| loan.switches_off(switch);
    !toolspec::switches(tool).into_iter().any(is_off)
        && !loan.denies_outright(toolspec::rule_name(tool))
        && !also_needed.is_some_and(|permission| loan.denies_outright(permission))
}
