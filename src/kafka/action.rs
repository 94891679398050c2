//! What a client was doing when Kafka said no, and which ACL that takes.

use rdkafka::types::RDKafkaErrorCode as Code;

use super::interface::OWN_GROUP_PREFIX;

#[derive(Clone, Copy)]
pub enum Action<'a> {
    ListTopics,
    DescribeTopics,
    Describe(&'a str),
    ListOffsets,
    Read(&'a str, i32),
    ReadConfigs(&'a str),
    SetConfigs(&'a str),
    Create(&'a str),
    Delete(&'a str),
    Write(&'a str),
    ListGroups,
    ReadGroup(&'a str),
    MoveGroup(&'a str),
    /// Each with the id of its transaction and group.
    Transact(&'a str),
    Commit(&'a str),
}

impl Action<'_> {
    /// What would help, as the end of a message.
    pub fn advice(self, code: Code) -> String {
        let on = |operation: &str, resource: &str, name: &str| {
            format!("; it needs {operation} on the {resource} `{name}`")
        };
        match (code, self) {
            (Code::TopicAuthorizationFailed, Action::Describe(topic)) => on("Describe", "topic", topic),
            (Code::TopicAuthorizationFailed, Action::Read(topic, _)) => on("Read", "topic", topic),
            (Code::TopicAuthorizationFailed, Action::ReadConfigs(topic)) => on("DescribeConfigs", "topic", topic),
            (Code::TopicAuthorizationFailed, Action::SetConfigs(topic)) => on("AlterConfigs", "topic", topic),
            (Code::TopicAuthorizationFailed, Action::Create(topic)) => on("Create", "topic", topic),
            (Code::TopicAuthorizationFailed, Action::Delete(topic)) => on("Delete", "topic", topic),
            (Code::TopicAuthorizationFailed, Action::Write(topic)) => on("Write", "topic", topic),
            (Code::TopicAuthorizationFailed, Action::Commit(_) | Action::MoveGroup(_)) => "; it needs Read on the topics".into(),
            (Code::TopicAuthorizationFailed, Action::Transact(_)) => "; it needs Write on the topics".into(),
            (Code::TopicAuthorizationFailed, _) => "; it needs Describe on the topics".into(),
            (Code::GroupAuthorizationFailed, Action::ReadGroup(group)) if !group.starts_with(OWN_GROUP_PREFIX) => on("Describe", "group", group),
            (Code::GroupAuthorizationFailed, Action::ReadGroup(group) | Action::MoveGroup(group) | Action::Commit(group)) => on("Read", "group", group),
            (Code::TransactionalIdAuthorizationFailed, Action::Transact(id) | Action::Commit(id)) => on("Write", "transactional id", id),
            (Code::InvalidConfig | Code::PolicyViolation, Action::Create(_) | Action::SetConfigs(_)) => {
                "; give that config another value in the Restore's topics[].configs, or null to leave it out".into()
            }
            (Code::MessageSizeTooLarge, _) => "; raise the topic's max.message.bytes, or set the EventHub's batch.size below it".into(),
            _ => String::new(),
        }
    }
}

impl std::fmt::Display for Action<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Action::ListTopics => write!(f, "list topics"),
            Action::DescribeTopics => write!(f, "describe topics"),
            Action::Describe(topic) => write!(f, "describe `{topic}`"),
            Action::ListOffsets => write!(f, "list offsets"),
            Action::Read(topic, partition) => write!(f, "read partition {partition} of `{topic}`"),
            Action::ReadConfigs(topic) => write!(f, "read the configs of `{topic}`"),
            Action::SetConfigs(topic) => write!(f, "set the configs of `{topic}`"),
            Action::Create(topic) => write!(f, "create `{topic}`"),
            Action::Delete(topic) => write!(f, "delete `{topic}`"),
            Action::Write(topic) => write!(f, "write to `{topic}`"),
            Action::ListGroups => write!(f, "list consumer groups"),
            Action::ReadGroup(group) => write!(f, "read the offsets of group `{group}`"),
            Action::MoveGroup(group) => write!(f, "move group `{group}`"),
            Action::Transact(_) => write!(f, "write in a transaction"),
            Action::Commit(_) => write!(f, "commit a transaction"),
        }
    }
}
