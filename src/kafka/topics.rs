//! Admin requests about topics: which exist, their ids and configs, and creating them.

use std::collections::BTreeMap;

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka_sys::{
    self as sys, rd_kafka_AlterConfigOpType_t as Alteration, rd_kafka_admin_op_t as Operation,
};

use super::action::Action;
use super::admin::AdminClient;
use super::client::{self, REQUEST_TIMEOUT};
use super::ffi::{self, Owned, c_string};
use super::interface::{Configs, Listing, TopicInfo, Topics};
use crate::error::{Result, invalid};

impl AdminClient {
    /// # Safety
    /// `resource` is one of a live reply's.
    unsafe fn check_resource(
        &self,
        action: Action,
        resource: *const sys::rd_kafka_ConfigResource_t,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        let refusal = unsafe {
            ffi::coded(
                sys::rd_kafka_ConfigResource_error(resource),
                sys::rd_kafka_ConfigResource_error_string(resource),
            )
        };
        refusal.map_or(Ok(()), |refusal| {
            Err(self.requests.refused(action, refusal))
        })
    }
}

impl Topics for AdminClient {
    fn list(&self) -> Result<Listing> {
        client::serve(&self.requests.client)?;
        let metadata = self
            .requests
            .client
            .fetch_metadata(None, REQUEST_TIMEOUT)
            .map_err(|error| self.requests.failed(Action::ListTopics, error))?;
        let led = |topic: &rdkafka::metadata::MetadataTopic| {
            topic
                .partitions()
                .iter()
                .filter(|p| p.leader() >= 0)
                .map(|p| p.id())
                .collect()
        };
        Ok(Listing {
            cluster_id: self
                .requests
                .client
                .client()
                .fetch_cluster_id(REQUEST_TIMEOUT)
                .unwrap_or_default(),
            brokers: metadata.brokers().len(),
            topics: metadata
                .topics()
                .iter()
                .map(|topic| (topic.name().to_owned(), led(topic)))
                .collect(),
        })
    }

    fn describe(&self, topics: &[String]) -> Result<BTreeMap<String, Result<Option<TopicInfo>>>> {
        if topics.is_empty() {
            return Ok(BTreeMap::new());
        }
        let names = topics
            .iter()
            .map(|topic| c_string(topic))
            .collect::<Result<Vec<_>>>()?;
        let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: the collection and the request copy the names, and the descriptions are read while the reply lives.
        unsafe {
            let reply = self.requests.request(
                Action::DescribeTopics,
                Operation::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
                |client, options, queue| {
                    let collection = sys::rd_kafka_TopicCollection_of_topic_names(
                        pointers.as_mut_ptr(),
                        pointers.len(),
                    );
                    sys::rd_kafka_DescribeTopics(client, collection, options, queue);
                    sys::rd_kafka_TopicCollection_destroy(collection);
                },
            )?;
            let read = |topic| {
                let name = ffi::text(sys::rd_kafka_TopicDescription_name(topic));
                let info = match ffi::refusal(sys::rd_kafka_TopicDescription_error(topic)) {
                    Some(ffi::Refusal {
                        code: Code::UnknownTopicOrPartition,
                        ..
                    }) => Ok(None),
                    Some(refusal) => Err(self.requests.refused(Action::Describe(&name), refusal)),
                    None => {
                        let partitions = ffi::array(|count| {
                            sys::rd_kafka_TopicDescription_partitions(topic, count)
                        });
                        let replicas = |first: &_| {
                            ffi::array(|count| {
                                sys::rd_kafka_TopicPartitionInfo_replicas(*first, count)
                            })
                            .len()
                        };
                        Ok(Some(TopicInfo {
                            id: ffi::text(sys::rd_kafka_Uuid_base64str(
                                sys::rd_kafka_TopicDescription_topic_id(topic),
                            )),
                            partitions: partitions.len(),
                            replication_factor: partitions.first().map_or(1, replicas) as u32,
                        }))
                    }
                };
                (name, info)
            };
            Ok(
                ffi::array(|count| {
                    sys::rd_kafka_DescribeTopics_result_topics(reply.pointer, count)
                })
                .into_iter()
                .map(read)
                .collect(),
            )
        }
    }

    fn configs(&self, topic: &str) -> Result<Configs> {
        let action = Action::ReadConfigs(topic);
        let mut resource = config_resource(topic)?;
        // SAFETY: the request copies the resource, and the entries are read while the reply lives.
        unsafe {
            let send = |client, options: *mut _, queue| {
                sys::rd_kafka_DescribeConfigs(client, &mut resource.pointer, 1, options, queue)
            };
            let reply = self.requests.request(
                action,
                Operation::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS,
                send,
            )?;
            let mut configs = Configs::default();
            for resource in ffi::array(|count| {
                sys::rd_kafka_DescribeConfigs_result_resources(reply.pointer, count)
            }) {
                self.check_resource(action, resource)?;
                for entry in
                    ffi::array(|count| sys::rd_kafka_ConfigResource_configs(resource, count))
                {
                    let own = sys::rd_kafka_ConfigEntry_source(entry)
                        == sys::rd_kafka_ConfigSource_t::RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG;
                    let value = ffi::text(sys::rd_kafka_ConfigEntry_value(entry));
                    let name = ffi::text(sys::rd_kafka_ConfigEntry_name(entry));
                    configs
                        .own
                        .extend(own.then(|| (name.clone(), value.clone())));
                    configs.in_force.insert(name, value);
                }
            }
            Ok(configs)
        }
    }

    fn alter_configs(&self, topic: &str, changes: &[(&str, Option<&str>)]) -> Result<()> {
        let action = Action::SetConfigs(topic);
        let mut resource = config_resource(topic)?;
        // SAFETY: the resource and the request copy their arguments, and the results are read while the reply lives.
        unsafe {
            for (name, value) in changes {
                let (name, value) = (c_string(name)?, value.map(c_string).transpose()?);
                let (alteration, value) = match &value {
                    Some(value) => (
                        Alteration::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET,
                        value.as_ptr(),
                    ),
                    None => (
                        Alteration::RD_KAFKA_ALTER_CONFIG_OP_TYPE_DELETE,
                        std::ptr::null(),
                    ),
                };
                let added = sys::rd_kafka_ConfigResource_add_incremental_config(
                    resource.pointer,
                    name.as_ptr(),
                    alteration,
                    value,
                );
                ffi::take_refusal(added).map_or(Ok(()), |refusal| {
                    Err(self.requests.refused(action, refusal))
                })?;
            }
            let send = |client, options: *mut _, queue| {
                sys::rd_kafka_IncrementalAlterConfigs(
                    client,
                    &mut resource.pointer,
                    1,
                    options,
                    queue,
                )
            };
            let reply = self.requests.request(
                action,
                Operation::RD_KAFKA_ADMIN_OP_INCREMENTALALTERCONFIGS,
                send,
            )?;
            let results = ffi::array(|count| {
                sys::rd_kafka_IncrementalAlterConfigs_result_resources(reply.pointer, count)
            });
            results
                .into_iter()
                .try_for_each(|resource| self.check_resource(action, resource))
        }
    }

    fn create_topic(
        &self,
        topic: &str,
        partitions: usize,
        replicas: u32,
        configs: &BTreeMap<String, String>,
    ) -> Result<()> {
        let (action, name, mut cause) = (Action::Create(topic), c_string(topic)?, [0; 256]);
        // SAFETY: the topic and the request copy their arguments, and the results are read while the reply lives.
        unsafe {
            let new = sys::rd_kafka_NewTopic_new(
                name.as_ptr(),
                partitions as i32,
                replicas as i32,
                cause.as_mut_ptr(),
                cause.len(),
            );
            let mut new = Owned::new(new, sys::rd_kafka_NewTopic_destroy)
                .ok_or_else(|| invalid!("cannot {action}: {}", ffi::text(cause.as_ptr())))?;
            for (name, value) in configs {
                sys::rd_kafka_NewTopic_set_config(
                    new.pointer,
                    c_string(name)?.as_ptr(),
                    c_string(value)?.as_ptr(),
                );
            }
            let send = |client, options: *mut _, queue| {
                sys::rd_kafka_CreateTopics(client, &mut new.pointer, 1, options, queue)
            };
            let reply =
                self.requests
                    .request(action, Operation::RD_KAFKA_ADMIN_OP_CREATETOPICS, send)?;
            let results =
                ffi::array(|count| sys::rd_kafka_CreateTopics_result_topics(reply.pointer, count));
            first_refusal(results, Code::TopicAlreadyExists).map_or(Ok(()), |refusal| {
                Err(self.requests.refused(action, refusal))
            })
        }
    }

    fn delete_topic(&self, topic: &str) -> Result<()> {
        let (action, name) = (Action::Delete(topic), c_string(topic)?);
        // SAFETY: the topic and the request copy their arguments, and the results are read while the reply lives.
        unsafe {
            let mut old = Owned::new(
                sys::rd_kafka_DeleteTopic_new(name.as_ptr()),
                sys::rd_kafka_DeleteTopic_destroy,
            )
            .ok_or_else(|| invalid!("cannot {action}"))?;
            let send = |client, options: *mut _, queue| {
                sys::rd_kafka_DeleteTopics(client, &mut old.pointer, 1, options, queue)
            };
            let reply =
                self.requests
                    .request(action, Operation::RD_KAFKA_ADMIN_OP_DELETETOPICS, send)?;
            let results =
                ffi::array(|count| sys::rd_kafka_DeleteTopics_result_topics(reply.pointer, count));
            first_refusal(results, Code::UnknownTopicOrPartition).map_or(Ok(()), |refusal| {
                Err(self.requests.refused(action, refusal))
            })
        }
    }
}

/// # Safety
///
/// The reply that holds the results must be live.
unsafe fn first_refusal(
    results: Vec<*const sys::rd_kafka_topic_result_t>,
    harmless: Code,
) -> Option<ffi::Refusal> {
    // SAFETY: the caller's promise.
    let refusal = |result| unsafe {
        ffi::coded(
            sys::rd_kafka_topic_result_error(result),
            sys::rd_kafka_topic_result_error_string(result),
        )
    };
    results
        .into_iter()
        .filter_map(refusal)
        .find(|refusal| refusal.code != harmless)
}

fn config_resource(topic: &str) -> Result<Owned<sys::rd_kafka_ConfigResource_t>> {
    let name = c_string(topic)?;
    // SAFETY: the name is copied, and the new object is handed straight to its owner.
    let resource = unsafe {
        let resource = sys::rd_kafka_ConfigResource_new(
            sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC,
            name.as_ptr(),
        );
        Owned::new(resource, sys::rd_kafka_ConfigResource_destroy)
    };
    resource.ok_or_else(|| invalid!("a topic's name is empty"))
}
