"""Plain words for the names in the tables."""

STAGE_TITLES = {
    "raw_prompts": "Reading",
    "unique_prompts": "Deduplication",
    "clean_prompts": "Decontamination",
    "routed_prompts": "Routing",
    "tested_prompts": "Reward tests",
    "responses": "Responses",
    "draft_rubrics": "Rubric writing",
    "rubrics": "Rubric tests",
    "difficulty": "Difficulty",
    "shards": "Selection",
}
COST_TITLES = STAGE_TITLES | {"check": "Checking the servers"}

REASONS = {
    "unreadable": "The record could not be parsed.",
    "empty": "It holds no prompt.",
    "too_long": "It is over the length limit.",
    "too_short": "It is under the length limit.",
    "filtered": "The source's row filter left it out.",
    "not_sampled": "It is not in the source's sample.",
    "language": "It is in another language.",
    "missing_attachment": "It depends on an image or a file that is not there.",
    "unread_column": "A column that looks like a part of its task was not read.",
    "tool_use": "Its reply needs tools or results that its prompt lacks.",
    "variant": "A hinted row of an earlier dataset. A build makes its own hints.",
    "secret": "It holds a key or a password.",
    "personal_data": "It holds an email address or a phone number.",
    "duplicate": "A copy of another prompt, which inherited its responses.",
    "answer_conflict": "Equal prompts came with different answers.",
    "joins_splits": "It would tie a training family to a validation family.",
    "contaminated": "It copies or restates a benchmark item.",
    "benchmark_twin": "A benchmark item with other numbers.",
    "untestable": "Its tests, calls or sources are missing, in an unknown shape, or cannot be run here.",
    "interactive": "Its program must talk with a judge while it runs.",
    "several_outputs": "Several outputs are right, and it has no sound checker. See `code_tests.checkers`.",
    "unknown_check": "It names a check that does not exist, or has arguments or a schema that are unusable.",
    "reference_fails": "Its own reference fails its reward.",
    "reward_gameable": "A response that solves nothing passes its reward.",
    "no_contrast": "No response was clearly better than another, so no rubric could be written.",
    "rubric_inconsistent": "Its rubric did not rank the better responses first.",
    "rubric_gameable": "Junk scored too well under its rubric.",
    "rubric_rejected": "A person rejected its rubric.",
    "too_easy": "The policy nearly always passes. It stays in the reserve.",
    "too_hard": "The policy nearly always fails. It stays in the reserve.",
    "no_spread": "Its rollouts earn about the same reward, so they teach nothing. It stays in the reserve.",
    "guessable": "A coin would get its answer right half of the time.",
    "answer_in_prompt": "Its answer stands in the question.",
    "answer_disputed": "The teacher consistently gives another answer.",
    "not_selected": "The curriculum was filled with other prompts.",
    "mastered": "The training logs show that the policy has learned it.",
    "off_curve": "In training, its reward did not follow that of the run.",
    "greedy_solves": "The policy already gets it right at temperature 0.",
    "material": "Its source holds personas, notes or documents, from which prompts are written.",
    "answered": "The same prompt takes its place, with an answer by the teacher's vote.",
    "parent_leaks": "It was grown from a prompt that leaks a benchmark.",
    "parent_left": "It was grown from a prompt that has gone, or whose answer has changed or is in doubt.",
    "unbalanced": "It asks about a pair, and with it a fixed place or the length would beat a coin.",
    "not_moved": "It is a rewrite that is no harder, or no simpler, than its parent.",
    "model_error": "A model call failed. The next build tries it again.",
    "budget": "The budget ran out first. The next build goes on from here.",
    "unfinished": "The build stopped before it exported them. The next run goes on from here.",
    "vote": "It waits for the teacher's vote on its answer. `rubricmill grow` goes on from here.",
    "quota": "The provider's quota ran out. Add credit and build again.",
    "batch": "It waits for a batch. Build again once that is answered.",
}

CANDIDATE_REASONS = {
    "declined": "The writer found nothing to write from it.",
    "repeats_parent": "It is its parent again.",
    "gives_answer_away": "Its text shows its answer.",
    "incomplete": "It lacks a fact, or points to something that the policy will not see.",
    "several_answers": "More than one answer is right.",
    "no_short_answer": "It has no answer that code can compare.",
    "no_agreed_answer": "Too few of the teacher's solutions end on one answer, or on its parent's.",
    "not_grounded": "Its passage does not say what the writer quoted.",
    "cut_off": "A turn of the teacher ended at the token limit.",
}

PROBES = {
    "reference": "The row's own answer or solution passes, in the format that the prompt asks for.",
    "example": "The source's example response passes.",
    "junk": "Text that does not try the task fails.",
    "echo": "The prompt, repeated, fails.",
    "question_formula": "A formula copied from the question fails.",
    "constant": "A fixed answer, or a program with one fixed output, fails.",
    "lookup_table": "A program that knows only the prompt's examples fails.",
    "identity": "A program that gives one of its inputs back fails.",
    "all_options": "A list of all the options fails.",
    "extra_call": "The right calls and one more fail.",
    "no_call": "To say that no tool fits fails.",
    "unknown_tool": "A call to a tool that is not there fails.",
    "no_rows": "A query that counts no rows fails.",
    "real_source": "A citation of a source in its context passes.",
    "no_citation": "A response that cites nothing fails.",
    "invented_source": "A citation of a source that is not there fails.",
    "judge_trial": "On clear cases, the judge finds the task done by good responses and not by junk.",
    "passing": "A response that its verifier calls right passes.",
    "failing": "A response that its verifier calls wrong fails.",
}

FLAGS = {
    "no_reference": "It has no reference, so nothing shows that a right response passes.",
    "example_fails": "The source's example response fails, which does not make the reward unsound.",
    "mended": "Its verifier was repaired, and then passed its probes.",
    "few_tests": "Few of its tests are hidden from the policy, so some wrong programs will pass.",
    "generated_tests": "Some of its tests were generated, by its source or from the writer's inputs.",
    "written_checker": "Several outputs are right, and a checker from the writer decides them.",
    "live_objects": "Its tests trust the program's objects, so a program could forge their verdict.",
    "hermes_format": "The policy's chat template cannot show its tools, so they are in Hermes's format.",
    "limit_cuts_tie": "Its reference query's LIMIT chooses among tied rows, so a right query may fail.",
    "model_written": "A model wrote its text, or that of a prompt from which it was grown.",
    "model_answer": "Its answer rests on a vote of a model's solutions.",
    "checks_alone": "Only checks reward it, and junk can meet those.",
    "task_untested": "A judge must say that its task was done, and the recipe names none to try.",
    **{flag: REASONS[flag] for flag in ("guessable", "answer_in_prompt", "answer_disputed")},
}

EVIDENCE = {
    "held_out_labels": "Certified on responses that it never saw, against your labels.",
    "held_out_judge": "Certified on responses that it never saw, against a model's preference.",
    "near_misses_only": "Certified on near misses that it never saw; no pair of responses could be held out.",
    "retested": "Rewritten after a failure, then passed on the same held-out responses.",
    "seen_only": "Tested only on the responses that it was written from.",
    "person_approved": "A person approved it.",
    "person_edited": "A person edited it.",
    "unconfirmed": "Written from a contrast that was not confirmed in both orders.",
}

VERDICTS = {
    "met": ("●", "met"),
    "partly": ("◐", "partly met"),
    "not_met": ("○", "not met"),
    "undecidable": ("?", "undecidable"),
}

TRIAL_SHARES = {
    "verdict_accuracy": ("Right verdicts on clear criteria", 1),
    "pair_accuracy": ("Preferred the clearly better response", 1),
    "accuracy_on_labels": ("Agreed with your labels", 1),
    "junk_accepted": ("Junk that it rewarded", 0),
}
"""Each with its ideal."""

TRIAL_BIASES = {
    "order_bias": "Order bias: accuracy with the better response first, less that with it second",
    "length_bias": "Length bias: accuracy where the better response is longer, less that where it is not",
}
