//! The commands of `duemq`.
//!
//! In every type that derives from clap, the comments on fields and variants are the text of `--help`.

use crate::commands::acl::AclCommand;
use crate::commands::backup::BackupArgs;
use crate::commands::bench::BenchArgs;
use crate::commands::brakes::{PauseArgs, ThrottleArgs};
use crate::commands::change::{ChangeArgs, NewTimeArgs};
use crate::commands::check_config::CheckConfigArgs;
use crate::commands::clock::ClockCommand;
use crate::commands::cluster::ClusterCommand;
use crate::commands::cluster::promote::PromoteArgs;
use crate::commands::consume::ConsumeArgs;
use crate::commands::dlq::DlqCommand;
use crate::commands::doctor::DoctorArgs;
use crate::commands::dump::DumpArgs;
use crate::commands::export::ExportArgs;
use crate::commands::group::GroupCommand;
use crate::commands::hold::HoldCommand;
use crate::commands::import::ImportArgs;
use crate::commands::levels::LevelsCommand;
use crate::commands::migrate::MigrateArgs;
use crate::commands::pending::PendingArgs;
use crate::commands::send::SendArgs;
use crate::commands::systemd::SystemdCommand;
use crate::commands::topic::TopicCommand;
use crate::commands::upgrade_store::UpgradeStoreArgs;
use crate::commands::why::WhyArgs;
use crate::options::{GlobalOptions, SetArgs};

/// A broker for delayed messages that stock RocketMQ clients use unchanged.
#[derive(clap::Parser)]
#[command(name = "duemq", version)]
pub struct CommandLine {
    #[command(flatten)]
    pub options: GlobalOptions,
    #[command(subcommand)]
    pub command: CliCommand,
}

/// One command with its arguments, in the order of `duemq --help`.
#[derive(clap::Subcommand)]
pub enum CliCommand {
    /// Run the broker until it is interrupted
    Up(SetArgs),
    /// Send a message, or one for each line of standard input
    Send(SendArgs),
    /// Print a topic's messages as they arrive, and how late each was
    Consume(ConsumeArgs),
    /// Say where a message is, and what keeps it from each consumer group
    Why(WhyArgs),
    /// List the messages that are waiting, in due order
    Pending(PendingArgs),
    /// Withdraw pending messages, by id, by key or by filter
    Cancel {
        #[command(flatten)]
        selection: ChangeArgs,
        /// With -t and --key, also stop the retries of the key's messages
        #[arg(long, requires = "key", conflicts_with = "dry_run")]
        retries: bool,
    },
    /// Give pending messages another due time
    Reschedule {
        #[command(flatten)]
        time: NewTimeArgs,
        #[command(flatten)]
        selection: ChangeArgs,
    },
    /// Hold back the delayed messages of a topic or a level
    Pause(PauseArgs),
    /// End a pause. A throttle stays
    Resume(PauseArgs),
    /// Limit how fast a topic's delayed messages are released
    Throttle(ThrottleArgs),
    /// Show what the broker holds because it cannot prove that a release is right, or end that
    Hold {
        #[command(subcommand)]
        command: Option<HoldCommand>,
    },
    /// Show each level's delay, pending messages, next due time and lateness, or change the table
    Levels {
        #[command(subcommand)]
        command: Option<LevelsCommand>,
    },
    /// List, create, change and delete topics
    #[command(subcommand)]
    Topic(TopicCommand),
    /// List, create, change and delete consumer groups, and see or move their offsets
    #[command(subcommand)]
    Group(GroupCommand),
    /// List, replay and purge a group's dead letters
    #[command(subcommand)]
    Dlq(DlqCommand),
    /// Show the access rules
    #[command(subcommand)]
    Acl(AclCommand),
    /// Show each process of the broker, and its counters
    Status,
    /// Check the broker and its host.
    /// It exits with 0 if all is well, 1 for a warning, 2 if critical, 3 if it cannot tell
    Doctor(DoctorArgs),
    /// Measure sends and lateness on a running broker, duemq or RocketMQ, in topics of its own
    Bench(BenchArgs),
    /// Check the settings as a start does, and print each with where it was given
    CheckConfig(CheckConfigArgs),
    /// Serve the web console, /metrics and /healthz. `duemq up` and systemd run it
    Console,
    /// Print the log's records, also from a stopped or damaged store
    Dump(DumpArgs),
    /// Check every record and index entry of the store, running or not
    Verify,
    /// Copy the store, running or not, to a new directory
    Backup(BackupArgs),
    /// Show the replicas and their leaders, or change the leader
    #[command(subcommand)]
    Cluster(ClusterCommand),
    /// Make this standby the leader
    Promote(PromoteArgs),
    /// Copy the topics and groups of a running RocketMQ broker, or say what it still holds
    Migrate(MigrateArgs),
    /// Bring over the topics, groups, offsets and messages of a stopped RocketMQ broker's store
    Import(ImportArgs),
    /// Hand the pending messages to another broker, duemq or RocketMQ
    Export(ExportArgs),
    /// What ingest runs for a `why` or `doctor` on another host
    #[command(hide = true)]
    Inquire,
    /// Deal with a step of the wall clock
    #[command(subcommand)]
    Clock(ClockCommand),
    /// Give a running broker's store the newest format, after which an older duemq refuses it
    UpgradeStore(UpgradeStoreArgs),
    /// Print the script that completes duemq's commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, in roff
    #[command(hide = true)]
    Manual,
    /// What the systemd units run
    #[command(subcommand, hide = true)]
    Systemd(SystemdCommand),
}

impl CliCommand {
    /// Whether the command can ask every broker of a cluster, with `-n`.
    pub fn takes_name_servers(&self) -> bool {
        matches!(
            self,
            Self::Why(_)
                | Self::Pending(_)
                | Self::Cancel { .. }
                | Self::Reschedule { .. }
                | Self::Pause(_)
                | Self::Resume(_)
                | Self::Throttle(_)
                | Self::Levels { .. }
                | Self::Doctor(_)
        )
    }
}
