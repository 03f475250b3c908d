# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_duemq_global_optspecs
    string join \n c/config= json n/namesrv= cluster= h/help V/version
end

function __fish_duemq_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_duemq_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_duemq_using_subcommand
    set -l cmd (__fish_duemq_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c duemq -n "__fish_duemq_needs_command" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_needs_command" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_needs_command" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_needs_command" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_needs_command" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_needs_command" -s V -l version -d 'Print version'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "up" -d 'Run the broker until it is interrupted'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "send" -d 'Send a message, or one for each line of standard input'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "consume" -d 'Print a topic\'s messages as they arrive, and how late each was'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "why" -d 'Say where a message is, and what keeps it from each consumer group'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "pending" -d 'List the messages that are waiting, in due order'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "cancel" -d 'Withdraw pending messages, by id, by key or by filter'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "reschedule" -d 'Give pending messages another due time'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "pause" -d 'Hold back the delayed messages of a topic or a level'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "resume" -d 'End a pause. A throttle stays'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "throttle" -d 'Limit how fast a topic\'s delayed messages are released'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "hold" -d 'Show what the broker holds because it cannot prove that a release is right, or end that'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "levels" -d 'Show each level\'s delay, pending messages, next due time and lateness, or change the table'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "topic" -d 'List, create, change and delete topics'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "group" -d 'List, create, change and delete consumer groups, and see or move their offsets'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "dlq" -d 'List, replay and purge a group\'s dead letters'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "acl" -d 'Show the access rules'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "status" -d 'Show each process of the broker, and its counters'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "doctor" -d 'Check the broker and its host. It exits with 0 if all is well, 1 for a warning, 2 if critical, 3 if it cannot tell'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "bench" -d 'Measure sends and lateness on a running broker, duemq or RocketMQ, in topics of its own'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "check-config" -d 'Check the settings as a start does, and print each with where it was given'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "console" -d 'Serve the web console, /metrics and /healthz. `duemq up` and systemd run it'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "dump" -d 'Print the log\'s records, also from a stopped or damaged store'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "verify" -d 'Check every record and index entry of the store, running or not'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "backup" -d 'Copy the store, running or not, to a new directory'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "cluster" -d 'Show the replicas and their leaders, or change the leader'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "promote" -d 'Make this standby the leader'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "migrate" -d 'Copy the topics and groups of a running RocketMQ broker, or say what it still holds'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "import" -d 'Bring over the topics, groups, offsets and messages of a stopped RocketMQ broker\'s store'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "export" -d 'Hand the pending messages to another broker, duemq or RocketMQ'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "inquire" -d 'What ingest runs for a `why` or `doctor` on another host'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "clock" -d 'Deal with a step of the wall clock'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "upgrade-store" -d 'Give a running broker\'s store the newest format, after which an older duemq refuses it'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "completions" -d 'Print the script that completes duemq\'s commands in a shell'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "manual" -d 'Print the manual page, in roff'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "systemd" -d 'What the systemd units run'
complete -c duemq -n "__fish_duemq_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand up" -l set -d 'Give a setting, in place of its variable and its line in the file. This may be repeated' -r
complete -c duemq -n "__fish_duemq_using_subcommand up" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand up" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand up" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand up" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand up" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand send" -s t -l topic -d 'The topic, which is created if it is new' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l level -d 'The delay level; `duemq levels` lists them, and 0 means now' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l delay -d 'Any delay, as in 45s or 1h30m' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l at -d 'The due time, as in "2030-01-31 09:30"' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l tag -d 'A tag, by which consumers can filter' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l key -d 'A business key, such as an order number; may be repeated' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l dedup-key -d 'Store the message only if the topic has not lately had one with this send-once key' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand send" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand send" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand send" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand consume" -s t -l topic -d 'The topic; it need not exist yet' -r
complete -c duemq -n "__fish_duemq_using_subcommand consume" -s g -l group -d 'The consumer group. What this prints counts as consumed for the whole group' -r
complete -c duemq -n "__fish_duemq_using_subcommand consume" -l count -d 'Stop after this many messages' -r
complete -c duemq -n "__fish_duemq_using_subcommand consume" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand consume" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand consume" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand consume" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand consume" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand why" -s t -l topic -d 'The topic that it was sent to' -r
complete -c duemq -n "__fish_duemq_using_subcommand why" -l key -d 'One of its business keys' -r
complete -c duemq -n "__fish_duemq_using_subcommand why" -s g -l group -d 'Give the verdict for this consumer group only' -r
complete -c duemq -n "__fish_duemq_using_subcommand why" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand why" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand why" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand why" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand why" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand pending" -s t -l topic -d 'Only this topic\'s messages' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l key -d 'Only those with this business key' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l level -d 'Only those of this level, or with `timer`, of none' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l tag -d 'Only those with this tag' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l due-before -d 'Only those due before this time: "2030-01-31 09:30", now, +2h or -10m' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l due-after -d 'Only those due at or after this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l sent-before -d 'Only those that reached the broker before this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l sent-after -d 'Only those that reached the broker at or after this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l limit -d 'At most this many, the soonest due [pending lists 50 without it]' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand pending" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l count -d 'Print only how many there are'
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l held -d 'Only those that a hold covers, due or not'
complete -c duemq -n "__fish_duemq_using_subcommand pending" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand pending" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -s t -l topic -d 'Only this topic\'s messages' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l key -d 'Only those with this business key' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l level -d 'Only those of this level, or with `timer`, of none' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l tag -d 'Only those with this tag' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l due-before -d 'Only those due before this time: "2030-01-31 09:30", now, +2h or -10m' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l due-after -d 'Only those due at or after this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l sent-before -d 'Only those that reached the broker before this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l sent-after -d 'Only those that reached the broker at or after this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l limit -d 'At most this many, the soonest due [pending lists 50 without it]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l dry-run -d 'Show what would change, and change nothing'
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -s y -l yes -d 'Do not ask before changing what the filters choose'
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l held -d 'Only those that a hold covers, due or not'
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l retries -d 'With -t and --key, also stop the retries of the key\'s messages'
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand cancel" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l delay -d 'Due this long from now, as in 1h30m' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l at -d 'Due at this time, as in "2030-01-31 09:30"' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l shift -d 'Each due this much later than it was, or with a minus sign, sooner' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -s t -l topic -d 'Only this topic\'s messages' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l key -d 'Only those with this business key' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l level -d 'Only those of this level, or with `timer`, of none' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l tag -d 'Only those with this tag' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l due-before -d 'Only those due before this time: "2030-01-31 09:30", now, +2h or -10m' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l due-after -d 'Only those due at or after this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l sent-before -d 'Only those that reached the broker before this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l sent-after -d 'Only those that reached the broker at or after this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l limit -d 'At most this many, the soonest due [pending lists 50 without it]' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l now -d 'Due at once'
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l dry-run -d 'Show what would change, and change nothing'
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -s y -l yes -d 'Do not ask before changing what the filters choose'
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l held -d 'Only those that a hold covers, due or not'
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand reschedule" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand pause" -s t -l topic -d 'The delayed messages of this topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand pause" -l level -d 'The messages of this level, or with `timer`, the timers' -r
complete -c duemq -n "__fish_duemq_using_subcommand pause" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand pause" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand pause" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand pause" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand pause" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand resume" -s t -l topic -d 'The delayed messages of this topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand resume" -l level -d 'The messages of this level, or with `timer`, the timers' -r
complete -c duemq -n "__fish_duemq_using_subcommand resume" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand resume" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand resume" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand resume" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand resume" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -s t -l topic -d 'The topic whose delayed messages are to be spaced out' -r
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -l per-second -d 'Release at most this many a second' -r
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -l off -d 'Lift the limit'
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand throttle" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and not __fish_seen_subcommand_from end help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand hold; and not __fish_seen_subcommand_from end help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand hold; and not __fish_seen_subcommand_from end help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand hold; and not __fish_seen_subcommand_from end help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and not __fish_seen_subcommand_from end help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and not __fish_seen_subcommand_from end help" -f -a "end" -d 'Say what the holds keep back, ask, and release it. Pauses and throttles apply'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and not __fish_seen_subcommand_from end help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -l cause -d 'End only the holds with these causes' -r -f -a "damage\t''
lost_tail\t''
restore\t''
promotion\t''
clock\t''
export\t''"
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -l dry-run -d 'Say what would be released, and change nothing'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from end" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from help" -f -a "end" -d 'Say what the holds keep back, ask, and release it. Pauses and throttles apply'
complete -c duemq -n "__fish_duemq_using_subcommand hold; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and not __fish_seen_subcommand_from set help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand levels; and not __fish_seen_subcommand_from set help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand levels; and not __fish_seen_subcommand_from set help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand levels; and not __fish_seen_subcommand_from set help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and not __fish_seen_subcommand_from set help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and not __fish_seen_subcommand_from set help" -f -a "set" -d 'Change the level table while the broker runs. Pending messages keep their due times'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and not __fish_seen_subcommand_from set help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from set" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from set" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from set" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from set" -l remap -d 'Allow a level to get another delay, or to go'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from set" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from set" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from help" -f -a "set" -d 'Change the level table while the broker runs. Pending messages keep their due times'
complete -c duemq -n "__fish_duemq_using_subcommand levels; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -f -a "list" -d 'Show what each topic holds, and how fast it is sent to'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -f -a "show" -d 'Show one topic\'s account, quotas and retention'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -f -a "create" -d 'Create a topic: with 8 queues, readable and writable, unless said otherwise'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -f -a "change" -d 'Change what is given, and keep the rest'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -f -a "delete" -d 'Delete a topic with its messages, and cancel those that are pending'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and not __fish_seen_subcommand_from list show create change delete help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from list" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from list" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from list" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from list" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from show" -s t -l topic -d 'The topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from show" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from show" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from show" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from show" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -s t -l topic -d 'The topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l queues -d 'The number of queues. Consumers that pull stop reading those that go' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l write-queues -d 'The number that producers use. Lower this first, to let queues drain' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l readable -d 'Whether consumers may read it' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l writable -d 'Whether producers may send to it' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l max-pending -d 'The most messages that may be pending' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l max-bytes -d 'The most that its pending and retained messages may take: 500M, 20G' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l max-delay -d 'The longest delay of a send, by a level or a timer: 2h, 30d' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l max-sends-per-second -d 'The most messages that may be sent in a second' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l retention -d 'How long a released message is kept: 6h, 30d, or `until-read` by every group' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from create" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -s t -l topic -d 'The topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l queues -d 'The number of queues. Consumers that pull stop reading those that go' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l write-queues -d 'The number that producers use. Lower this first, to let queues drain' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l readable -d 'Whether consumers may read it' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l writable -d 'Whether producers may send to it' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l max-pending -d 'The most messages that may be pending' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l max-bytes -d 'The most that its pending and retained messages may take: 500M, 20G' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l max-delay -d 'The longest delay of a send, by a level or a timer: 2h, 30d' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l max-sends-per-second -d 'The most messages that may be sent in a second' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l retention -d 'How long a released message is kept: 6h, 30d, or `until-read` by every group' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from change" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from delete" -s t -l topic -d 'The topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from delete" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from delete" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from delete" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from delete" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from delete" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from delete" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from help" -f -a "list" -d 'Show what each topic holds, and how fast it is sent to'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from help" -f -a "show" -d 'Show one topic\'s account, quotas and retention'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from help" -f -a "create" -d 'Create a topic: with 8 queues, readable and writable, unless said otherwise'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from help" -f -a "change" -d 'Change what is given, and keep the rest'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from help" -f -a "delete" -d 'Delete a topic with its messages, and cancel those that are pending'
complete -c duemq -n "__fish_duemq_using_subcommand topic; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "list" -d 'Show each consumer group\'s members, lag and dead letters'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "create" -d 'Create a group'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "change" -d 'Change what is given, and keep the rest'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "delete" -d 'Delete a group with its offsets, retries and dead letters'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "lag" -d 'Show how far a group is behind in each queue'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "forget" -d 'Drop a group\'s offsets in a topic that it no longer reads'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "reset" -d 'Move a group to another place in a topic, forward or back'
complete -c duemq -n "__fish_duemq_using_subcommand group; and not __fish_seen_subcommand_from list create change delete lag forget reset help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from list" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from list" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from list" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from list" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -l consume -d 'Whether its members get messages' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -l broadcast -d 'Whether they may consume by broadcast' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -l max-retries -d 'Retries before a message is a dead letter, for clients that do not say' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -l ordered -d 'Whether members that lease get each message group in order' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from create" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -l consume -d 'Whether its members get messages' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -l broadcast -d 'Whether they may consume by broadcast' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -l max-retries -d 'Retries before a message is a dead letter, for clients that do not say' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -l ordered -d 'Whether members that lease get each message group in order' -r -f -a "true\t''
false\t''"
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from change" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from delete" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from delete" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from delete" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from delete" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from delete" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from delete" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from delete" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from lag" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from lag" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from lag" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from lag" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from lag" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from lag" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -s t -l topic -d 'The topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from forget" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -s t -l topic -d 'The topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -l to -d 'start, end, or a time of release such as "2030-01-31 09:30" or -2h' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -l queue -d 'Move it in this queue only' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from reset" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "list" -d 'Show each consumer group\'s members, lag and dead letters'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "create" -d 'Create a group'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "change" -d 'Change what is given, and keep the rest'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "delete" -d 'Delete a group with its offsets, retries and dead letters'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "lag" -d 'Show how far a group is behind in each queue'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "forget" -d 'Drop a group\'s offsets in a topic that it no longer reads'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "reset" -d 'Move a group to another place in a topic, forward or back'
complete -c duemq -n "__fish_duemq_using_subcommand group; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -f -a "list" -d 'Print a group\'s dead letters, and leave them where they are'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -f -a "replay" -d 'Give dead letters to their group again, now and with all its retries'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -f -a "purge" -d 'Remove dead letters for good'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and not __fish_seen_subcommand_from list replay purge help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from list" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from list" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from list" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from list" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from list" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from replay" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from replay" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from replay" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from replay" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from replay" -s y -l yes -d 'Do not ask before changing all of them'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from replay" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from replay" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from purge" -s g -l group -d 'The consumer group' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from purge" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from purge" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from purge" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from purge" -s y -l yes -d 'Do not ask before changing all of them'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from purge" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from purge" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from help" -f -a "list" -d 'Print a group\'s dead letters, and leave them where they are'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from help" -f -a "replay" -d 'Give dead letters to their group again, now and with all its retries'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from help" -f -a "purge" -d 'Remove dead letters for good'
complete -c duemq -n "__fish_duemq_using_subcommand dlq; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and not __fish_seen_subcommand_from show help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand acl; and not __fish_seen_subcommand_from show help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand acl; and not __fish_seen_subcommand_from show help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand acl; and not __fish_seen_subcommand_from show help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and not __fish_seen_subcommand_from show help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and not __fish_seen_subcommand_from show help" -f -a "show" -d 'Print who may do what, by the rules in force. It prints no secret'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and not __fish_seen_subcommand_from show help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and __fish_seen_subcommand_from show" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand acl; and __fish_seen_subcommand_from show" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand acl; and __fish_seen_subcommand_from show" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand acl; and __fish_seen_subcommand_from show" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and __fish_seen_subcommand_from help" -f -a "show" -d 'Print who may do what, by the rules in force. It prints no secret'
complete -c duemq -n "__fish_duemq_using_subcommand acl; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand status" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand status" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand status" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand status" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand status" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand doctor" -l ignore -d 'Leave out these checks, as open_port behind a firewall' -r -f -a "processes\t''
hold\t''
overdue\t''
disk\t''
damage\t''
dirty_pages\t''
file_limit\t''
clock\t''
address\t''
open_port\t''
secrets\t''
clamped_levels\t''
config_file\t''
brakes\t''
lag\t''
expiry\t''
dead_letters\t''
client_ids\t''
store_format\t''
name_servers\t''
export\t''
replicas\t''
brokers\t''
level_tables\t''"
complete -c duemq -n "__fish_duemq_using_subcommand doctor" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand doctor" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand doctor" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand doctor" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand bench" -s b -l broker -d 'A broker of duemq or of RocketMQ, not its name server [default: the one in broker.conf]' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l measure -d 'What to measure. RocketMQ has timers from 5.0 on' -r -f -a "sends\t'Delayed sends a second, with many in flight'
single\t'The same, one at a time'
lateness\t'Of the shortest level, at a waiting consumer'
timers\t'The lateness of timers'
burst\t'Releases a second, of timers that are due in one instant'"
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l seconds -d 'How long each measurement sends' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l max-mib -d 'The most that one measurement sends, which bounds its disk use' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l body-bytes -d 'The size of each body' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l rate -d 'Messages a second, for lateness' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l connections -d 'For sends and burst' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l in-flight -d 'Unanswered sends on each of those connections' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand bench" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l json-headers -d 'Write headers as JSON, as stock clients do. This is the default'
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l binary-headers -d 'Write headers in the faster binary form, which stock clients have to be told to use'
complete -c duemq -n "__fish_duemq_using_subcommand bench" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand bench" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c duemq -n "__fish_duemq_using_subcommand check-config" -l set -d 'Give a setting, in place of its variable and its line in the file. This may be repeated' -r
complete -c duemq -n "__fish_duemq_using_subcommand check-config" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand check-config" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand check-config" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand check-config" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand check-config" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand console" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand console" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand console" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand console" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand console" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand dump" -s t -l topic -d 'Only the records about this topic' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l key -d 'Only the messages with this business key, and what became of them' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l id -d 'Only the message with this id, either of its two, and what became of it' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l position -d 'Start at this position in the log' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l since -d 'Only what was written at or after this time: "2030-01-31 09:30" or -10m' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l until -d 'Only what was written before this time' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l limit -d 'At most this many records' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand dump" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l all -d 'Also the records that only frame the others: batches, seals and snapshots'
complete -c duemq -n "__fish_duemq_using_subcommand dump" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand dump" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand verify" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand verify" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand verify" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand verify" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand verify" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand backup" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand backup" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand backup" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand backup" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand backup" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -f -a "status" -d 'Show each replica\'s role, epoch and lag. It fails if a group has no leader at work'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -f -a "handover" -d 'Let another replica lead this broker\'s group, with no send failing'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -f -a "shrink" -d 'Let the last replica of this broker\'s group commit alone, until another joins it'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -f -a "retire" -d 'Remove this broker\'s stopped group and its routes from etcd. The stores stay as they are'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and not __fish_seen_subcommand_from status handover shrink retire help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from status" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from status" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from status" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from status" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from status" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from handover" -l to -d 'Its address [default: any that is in sync]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from handover" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from handover" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from handover" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from handover" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from handover" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from shrink" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from shrink" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from shrink" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from shrink" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from shrink" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from shrink" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from retire" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from retire" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from retire" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from retire" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from retire" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from retire" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "status" -d 'Show each replica\'s role, epoch and lag. It fails if a group has no leader at work'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "handover" -d 'Let another replica lead this broker\'s group, with no send failing'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "shrink" -d 'Let the last replica of this broker\'s group commit alone, until another joins it'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "retire" -d 'Remove this broker\'s stopped group and its routes from etcd. The stores stay as they are'
complete -c duemq -n "__fish_duemq_using_subcommand cluster; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand promote" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand promote" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand promote" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand promote" -l force -d 'Also while the leader answers, or in a group with etcd. What this replica lacks is lost, and what was pending is held'
complete -c duemq -n "__fish_duemq_using_subcommand promote" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand promote" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -l from -d 'The name servers of the RocketMQ broker [default: namesrvAddr in broker.conf]' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -l broker -d 'Its brokerName, if they know several' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -l dry-run -d 'Show what would be copied, and change nothing'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -f -a "status" -d 'Say what the RocketMQ broker still holds, and when it can be switched off'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and not __fish_seen_subcommand_from status help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -l watch -d 'Once it holds nothing, look again after this long: more than its clients keep their routes' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -l from -d 'The name servers of the RocketMQ broker [default: namesrvAddr in broker.conf]' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -l broker -d 'Its brokerName, if they know several' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from status" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from help" -f -a "status" -d 'Say what the RocketMQ broker still holds, and when it can be switched off'
complete -c duemq -n "__fish_duemq_using_subcommand migrate; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand import" -l commit-log -d 'The directories of its storePathCommitLog and readOnlyCommitLogStorePaths, if the log is elsewhere' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand import" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand import" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand import" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand import" -l skip-consumed -d 'Leave out what every clustering group has read. Broadcasting consumers may not have read it'
complete -c duemq -n "__fish_duemq_using_subcommand import" -l without-lost -d 'Go on although RocketMQ\'s indexes name unread or pending messages that its log no longer has'
complete -c duemq -n "__fish_duemq_using_subcommand import" -l without-transactions -d 'Go on although transactions are open. Their messages are not brought over'
complete -c duemq -n "__fish_duemq_using_subcommand import" -l dry-run -d 'Count what would be brought over, and change nothing'
complete -c duemq -n "__fish_duemq_using_subcommand import" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand import" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand export" -l to -d 'The name servers of the other broker' -r
complete -c duemq -n "__fish_duemq_using_subcommand export" -l broker -d 'Its brokerName, if they know several' -r
complete -c duemq -n "__fish_duemq_using_subcommand export" -l soonest -d 'What is due sooner than this stays, and is released here' -r
complete -c duemq -n "__fish_duemq_using_subcommand export" -l max-late -d 'For a broker without timers: how much later than its due time a level may release a message' -r
complete -c duemq -n "__fish_duemq_using_subcommand export" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand export" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand export" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand export" -l dry-run -d 'Count what would go, list what would stay, and change nothing'
complete -c duemq -n "__fish_duemq_using_subcommand export" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand export" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand export" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand inquire" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand inquire" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand inquire" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand inquire" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand inquire" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and not __fish_seen_subcommand_from accept help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand clock; and not __fish_seen_subcommand_from accept help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand clock; and not __fish_seen_subcommand_from accept help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand clock; and not __fish_seen_subcommand_from accept help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and not __fish_seen_subcommand_from accept help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and not __fish_seen_subcommand_from accept help" -f -a "accept" -d 'Take a clock that has leapt ahead for the truth, and release all that is due by it'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and not __fish_seen_subcommand_from accept help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and __fish_seen_subcommand_from accept" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand clock; and __fish_seen_subcommand_from accept" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand clock; and __fish_seen_subcommand_from accept" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand clock; and __fish_seen_subcommand_from accept" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and __fish_seen_subcommand_from accept" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and __fish_seen_subcommand_from help" -f -a "accept" -d 'Take a clock that has leapt ahead for the truth, and release all that is due by it'
complete -c duemq -n "__fish_duemq_using_subcommand clock; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand upgrade-store" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand upgrade-store" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand upgrade-store" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand upgrade-store" -s y -l yes -d 'Do not ask first'
complete -c duemq -n "__fish_duemq_using_subcommand upgrade-store" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand upgrade-store" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand completions" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand completions" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand completions" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand completions" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand completions" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand manual" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand manual" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand manual" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand manual" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand manual" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -f -a "outdated" -d 'Exit with 0 if the units have to change to follow broker.conf, else with 1'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -f -a "configure" -d 'Make the units follow broker.conf'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -f -a "forget-crash" -d 'Let the next ingest take a new store or address, although the last one crashed'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -f -a "lanes" -d 'Keep a scheduler for each lane that ingest asks for'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -f -a "reload" -d 'Give a unit\'s main process its current dirty budget'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -f -a "back-off" -d 'Hold up the restart of a process that fails again and again'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and not __fish_seen_subcommand_from outdated configure forget-crash lanes reload back-off help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from outdated" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from outdated" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from outdated" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from outdated" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from outdated" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from configure" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from configure" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from configure" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from configure" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from configure" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from forget-crash" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from forget-crash" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from forget-crash" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from forget-crash" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from forget-crash" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from lanes" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from lanes" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from lanes" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from lanes" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from lanes" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from reload" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from reload" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from reload" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from reload" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from reload" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from back-off" -s c -l config -d 'The broker\'s configuration [default: $DUEMQ_CONF, else /etc/duemq/broker.conf if it exists]' -r -F
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from back-off" -s n -l namesrv -d 'Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor [default: $NAMESRV_ADDR, if this host has no broker]' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from back-off" -l cluster -d 'Only this cluster\'s brokers' -r
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from back-off" -l json -d 'Print JSON, one object on each line'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from back-off" -s h -l help -d 'Print help'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from help" -f -a "outdated" -d 'Exit with 0 if the units have to change to follow broker.conf, else with 1'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from help" -f -a "configure" -d 'Make the units follow broker.conf'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from help" -f -a "forget-crash" -d 'Let the next ingest take a new store or address, although the last one crashed'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from help" -f -a "lanes" -d 'Keep a scheduler for each lane that ingest asks for'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from help" -f -a "reload" -d 'Give a unit\'s main process its current dirty budget'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from help" -f -a "back-off" -d 'Hold up the restart of a process that fails again and again'
complete -c duemq -n "__fish_duemq_using_subcommand systemd; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "up" -d 'Run the broker until it is interrupted'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "send" -d 'Send a message, or one for each line of standard input'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "consume" -d 'Print a topic\'s messages as they arrive, and how late each was'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "why" -d 'Say where a message is, and what keeps it from each consumer group'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "pending" -d 'List the messages that are waiting, in due order'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "cancel" -d 'Withdraw pending messages, by id, by key or by filter'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "reschedule" -d 'Give pending messages another due time'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "pause" -d 'Hold back the delayed messages of a topic or a level'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "resume" -d 'End a pause. A throttle stays'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "throttle" -d 'Limit how fast a topic\'s delayed messages are released'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "hold" -d 'Show what the broker holds because it cannot prove that a release is right, or end that'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "levels" -d 'Show each level\'s delay, pending messages, next due time and lateness, or change the table'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "topic" -d 'List, create, change and delete topics'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "group" -d 'List, create, change and delete consumer groups, and see or move their offsets'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "dlq" -d 'List, replay and purge a group\'s dead letters'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "acl" -d 'Show the access rules'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "status" -d 'Show each process of the broker, and its counters'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "doctor" -d 'Check the broker and its host. It exits with 0 if all is well, 1 for a warning, 2 if critical, 3 if it cannot tell'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "bench" -d 'Measure sends and lateness on a running broker, duemq or RocketMQ, in topics of its own'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "check-config" -d 'Check the settings as a start does, and print each with where it was given'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "console" -d 'Serve the web console, /metrics and /healthz. `duemq up` and systemd run it'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "dump" -d 'Print the log\'s records, also from a stopped or damaged store'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "verify" -d 'Check every record and index entry of the store, running or not'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "backup" -d 'Copy the store, running or not, to a new directory'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "cluster" -d 'Show the replicas and their leaders, or change the leader'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "promote" -d 'Make this standby the leader'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "migrate" -d 'Copy the topics and groups of a running RocketMQ broker, or say what it still holds'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "import" -d 'Bring over the topics, groups, offsets and messages of a stopped RocketMQ broker\'s store'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "export" -d 'Hand the pending messages to another broker, duemq or RocketMQ'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "inquire" -d 'What ingest runs for a `why` or `doctor` on another host'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "clock" -d 'Deal with a step of the wall clock'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "upgrade-store" -d 'Give a running broker\'s store the newest format, after which an older duemq refuses it'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "completions" -d 'Print the script that completes duemq\'s commands in a shell'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "manual" -d 'Print the manual page, in roff'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "systemd" -d 'What the systemd units run'
complete -c duemq -n "__fish_duemq_using_subcommand help; and not __fish_seen_subcommand_from up send consume why pending cancel reschedule pause resume throttle hold levels topic group dlq acl status doctor bench check-config console dump verify backup cluster promote migrate import export inquire clock upgrade-store completions manual systemd help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from hold" -f -a "end" -d 'Say what the holds keep back, ask, and release it. Pauses and throttles apply'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from levels" -f -a "set" -d 'Change the level table while the broker runs. Pending messages keep their due times'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from topic" -f -a "list" -d 'Show what each topic holds, and how fast it is sent to'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from topic" -f -a "show" -d 'Show one topic\'s account, quotas and retention'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from topic" -f -a "create" -d 'Create a topic: with 8 queues, readable and writable, unless said otherwise'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from topic" -f -a "change" -d 'Change what is given, and keep the rest'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from topic" -f -a "delete" -d 'Delete a topic with its messages, and cancel those that are pending'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from group" -f -a "list" -d 'Show each consumer group\'s members, lag and dead letters'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from group" -f -a "create" -d 'Create a group'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from group" -f -a "change" -d 'Change what is given, and keep the rest'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from group" -f -a "delete" -d 'Delete a group with its offsets, retries and dead letters'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from group" -f -a "lag" -d 'Show how far a group is behind in each queue'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from group" -f -a "forget" -d 'Drop a group\'s offsets in a topic that it no longer reads'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from group" -f -a "reset" -d 'Move a group to another place in a topic, forward or back'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from dlq" -f -a "list" -d 'Print a group\'s dead letters, and leave them where they are'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from dlq" -f -a "replay" -d 'Give dead letters to their group again, now and with all its retries'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from dlq" -f -a "purge" -d 'Remove dead letters for good'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from acl" -f -a "show" -d 'Print who may do what, by the rules in force. It prints no secret'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "status" -d 'Show each replica\'s role, epoch and lag. It fails if a group has no leader at work'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "handover" -d 'Let another replica lead this broker\'s group, with no send failing'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "shrink" -d 'Let the last replica of this broker\'s group commit alone, until another joins it'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from cluster" -f -a "retire" -d 'Remove this broker\'s stopped group and its routes from etcd. The stores stay as they are'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from migrate" -f -a "status" -d 'Say what the RocketMQ broker still holds, and when it can be switched off'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from clock" -f -a "accept" -d 'Take a clock that has leapt ahead for the truth, and release all that is due by it'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from systemd" -f -a "outdated" -d 'Exit with 0 if the units have to change to follow broker.conf, else with 1'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from systemd" -f -a "configure" -d 'Make the units follow broker.conf'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from systemd" -f -a "forget-crash" -d 'Let the next ingest take a new store or address, although the last one crashed'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from systemd" -f -a "lanes" -d 'Keep a scheduler for each lane that ingest asks for'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from systemd" -f -a "reload" -d 'Give a unit\'s main process its current dirty budget'
complete -c duemq -n "__fish_duemq_using_subcommand help; and __fish_seen_subcommand_from systemd" -f -a "back-off" -d 'Hold up the restart of a process that fails again and again'
