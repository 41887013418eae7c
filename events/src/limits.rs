//! Every limit of size, count and time. `docs/limits.md` lists the ones that users can meet.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

// Input.
pub const REQUEST_BYTES: usize = 8 * MIB;
pub const MESSAGE_BYTES: usize = 2 * MIB;
pub const TITLE_CHARS: usize = 200;
pub const NAME_CHARS: usize = 100;
pub const LOCATION_BYTES: usize = 4 * KIB;
pub const VARIABLE_BYTES: usize = 64 * KIB;
pub const VARIABLES_PER_PROJECT: usize = 200;
pub const TASKS_PER_BATCH: usize = 100;
pub const QUESTION_OPTIONS: usize = 8;
pub const PAGE_ROWS: u32 = 1000;
pub const WAIT_SECONDS: u64 = 240;
/// Shorter values turn up in ordinary text, where hiding them would garble it.
pub const REDACTED_SECRET_MIN_BYTES: usize = 8;

// Conversations.
pub const QUEUED_MESSAGES: usize = 200;
/// Beyond this a manager's oldest unread updates give way; the board still has the facts.
pub const QUEUED_UPDATES: usize = 500;
/// The part of a final reply that is kept beside the transcript and passed upward.
pub const REPLY_BYTES: usize = 16 * KIB;
pub const RECAP_LINES: u32 = 60;
pub const RECAP_LINE_BYTES: usize = 2 * KIB;
pub const INTERRUPTED_TURN_RETRIES: u32 = 2;
/// Agent turns that may follow one another with no word from the owner.
pub const CHAIN_HOPS: u32 = 50;
/// A manager that loops on its tools is told to stop at this many calls, and is stopped at twice as many.
pub const MANAGER_TOOL_CALLS_PER_TURN: usize = 100;
/// How many answered messages of a chat can still be asked for their reply.
pub const REPLIES_REMEMBERED: usize = 32;

// Actors and the log.
pub const COMMANDS_IN_FLIGHT: usize = 4096;
/// How many command ids an actor remembers, to recognise a retry.
pub const REMEMBERED_COMMANDS: usize = 4096;
/// The longest that a commit waits for actors that are still at work.
pub const COMMIT_PATIENCE: Duration = Duration::from_millis(1);
pub const EVENTS_BETWEEN_SNAPSHOTS: u64 = 1000;
pub const MANAGER_UNLOADS_AFTER: Duration = Duration::from_secs(60);
pub const INLINE_TEXT_BYTES: usize = 16 * KIB;
pub const EVENTS_PER_READ: u32 = 2000;

// NATS.
pub const NATS_TIMEOUT: Duration = Duration::from_secs(3);
/// How often an idle leader looks whether the stream is still as it left it.
pub const FENCE_CHECK: Duration = Duration::from_secs(2);
pub const STANDBY_POLL: Duration = Duration::from_millis(500);
/// How long a leader may be silent before a standby takes over.
pub const LEADER_SILENCE: Duration = Duration::from_secs(5);
pub const NATS_REQUESTS_IN_FLIGHT: usize = 1024;

// Runners.
pub const ENTRY_BYTES: usize = 64 * KIB;
pub const AGENT_LINE_BYTES: usize = 64 * MIB;
pub const TURN_OUTPUT_BYTES: u64 = 256 * MIB as u64;
pub const REPORTS_PER_APPEND: usize = 256;
pub const INTERRUPT_GRACE: Duration = Duration::from_secs(3);
pub const TERMINATE_GRACE: Duration = Duration::from_secs(2);
/// How long output may trail an exit, which matters when a child still holds the pipe.
pub const OUTPUT_GRACE: Duration = Duration::from_millis(300);
pub const WARM_AGENT_IDLE: Duration = Duration::from_secs(30 * 60);
pub const EMPTY_RUNNER_IDLE: Duration = Duration::from_secs(5);
pub const RUNNER_START: Duration = Duration::from_secs(20);
pub const RUNNER_RESTARTS_PER_TURN: u32 = 5;
pub const GIT_COMMAND: Duration = Duration::from_secs(30 * 60);
pub const PUSH_GRACE_AFTER_STOP: Duration = Duration::from_secs(4);
pub const REPO_CHECK: Duration = Duration::from_secs(60);
/// Nothing announces an install or a login, so a blocked agent's files are looked at this often.
pub const BLOCKED_AGENT_RECHECK: Duration = Duration::from_secs(2);
pub const RATE_LIMIT_DEFAULT_WAIT: Duration = Duration::from_secs(5 * 60);

// The server.
pub const RETENTION_SWEEP: Duration = Duration::from_secs(6 * 3600);
pub const DATA_FOLDER_LOCK_WAIT: Duration = Duration::from_secs(10);
pub const RESTART_BACKOFF: Duration = Duration::from_secs(1);
pub const PASSWORD_MIN_CHARS: usize = 15;
pub const SESSION_LIFETIME: Duration = Duration::from_secs(90 * 24 * 3600);
pub const SIGN_IN_LINK_LIFETIME: Duration = Duration::from_secs(3600);
pub const FREE_WRONG_PASSWORDS: usize = 3;
pub const WRONG_PASSWORD_MAX_DELAY: Duration = Duration::from_secs(30);
pub const LOCKOUT_WRONG_PASSWORDS: usize = 10;
pub const LOCKOUT: Duration = Duration::from_secs(15 * 60);
