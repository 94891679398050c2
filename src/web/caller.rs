//! Who is asking, and what they may do. The API server decides both, from the caller's own token.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kube::{Resource, ResourceExt};
use serde_json::{Value as Json, json};

use super::reply::Refusal;
use super::state::Web;
use crate::api::{GROUP, api_resource};
use crate::error::Result;

const CONCURRENT_REVIEWS: usize = 16;

/// Somebody whose token Kubernetes has accepted.
pub struct Caller {
    pub web: Arc<Web>,
    authorization: HeaderValue,
    /// A service account's own namespace, where its Roles usually are.
    home: Option<String>,
}

/// A kind's resources, divided by one of a caller's rights.
#[derive(Default)]
pub struct Access {
    pub allowed: Vec<Arc<DynamicObject>>,
    pub denied: Vec<Arc<DynamicObject>>,
    /// Whether the caller has the right on anything, even on resources that do not exist yet.
    pub any: bool,
}

impl FromRequestParts<Arc<Web>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, web: &Arc<Web>) -> Result<Caller, Refusal> {
        let is_bearer = |header: &&HeaderValue| {
            let words = header.to_str().ok().and_then(|text| text.split_once(' '));
            words.is_some_and(|(scheme, token)| {
                scheme.eq_ignore_ascii_case("bearer") && !token.trim().is_empty()
            })
        };
        let missing = || {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "send a Kubernetes token as `Authorization: Bearer ...`",
            )
        };
        let mut authorization = parts
            .headers
            .get(AUTHORIZATION)
            .filter(is_bearer)
            .cloned()
            .ok_or_else(missing)?;
        authorization.set_sensitive(true);
        let caller = Caller {
            web: web.clone(),
            authorization,
            home: None,
        };
        // The API server takes a header that it cannot parse for no header, and the caller for anonymous.
        let user = caller
            .review("authentication.k8s.io/v1/selfsubjectreviews", json!({}))
            .await;
        match user {
            Ok(status) if status["userInfo"]["username"] != "system:anonymous" => {
                let name = status["userInfo"]["username"].as_str().unwrap_or_default();
                let account = name
                    .strip_prefix("system:serviceaccount:")
                    .and_then(|account| account.split_once(':'));
                web.check_ready().map(|()| Caller {
                    home: account.map(|(namespace, _)| namespace.into()),
                    ..caller
                })
            }
            Err(refusal) if refusal.code != StatusCode::FORBIDDEN => Err(refusal),
            _ => Err(missing()),
        }
    }
}

impl Caller {
    async fn send(
        &self,
        request: Result<Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Json, Refusal> {
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        request
            .headers_mut()
            .insert(AUTHORIZATION, self.authorization.clone());
        Ok(self.web.anonymous.request(request).await?)
    }

    async fn review(&self, path: &str, body: Json) -> Result<Json, Refusal> {
        let request = kube::core::Request::new(format!("/apis/{path}"));
        Ok(self
            .send(request.create(&PostParams::default(), body.to_string().into()))
            .await?["status"]
            .take())
    }

    /// An empty namespace or name means all of them. Whoever may list resources may also read them.
    async fn may(
        &self,
        verb: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<bool, Refusal> {
        let resource = api_resource(kind).map(|resource| resource.plural);
        let verbs = if verb == "get" && name.is_empty() {
            &["get", "list"][..]
        } else {
            &[verb]
        };
        for verb in verbs {
            let asked = json!({"group": GROUP, "resource": resource, "verb": verb, "namespace": namespace, "name": name});
            let body = json!({"spec": {"resourceAttributes": asked}});
            if self
                .review("authorization.k8s.io/v1/selfsubjectaccessreviews", body)
                .await?["allowed"]
                == true
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Asks about the whole cluster, then each namespace, then each name, so that broad rights cost few requests.
    pub async fn access(
        &self,
        verb: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Access, Refusal> {
        let namespace_of = |object: &DynamicObject| object.namespace().unwrap_or_default();
        let of_kind = self
            .web
            .operator
            .cache
            .objects()
            .filter(|(found, _)| *found == kind)
            .map(|(_, object)| object);
        let mut objects: Vec<_> = of_kind
            .filter(|object| namespace.is_none_or(|wanted| namespace_of(object) == wanted))
            .collect();
        objects.sort_by_key(|object| (object.namespace(), object.name_any()));
        if self
            .may(verb, kind, namespace.unwrap_or_default(), "")
            .await?
        {
            return Ok(Access {
                allowed: objects,
                denied: Vec::new(),
                any: true,
            });
        }
        let place = |object: &DynamicObject| (namespace_of(object), object.name_any());
        let home = self.home.clone().filter(|_| namespace.is_none());
        let whole = objects
            .iter()
            .map(|object| namespace_of(object))
            .chain(home)
            .map(|name| (name, String::new()))
            .collect();
        let whole = self.those_allowed(verb, kind, whole).await?;
        let in_whole =
            |object: &DynamicObject| whole.contains(&(namespace_of(object), String::new()));
        let named = objects
            .iter()
            .filter(|object| !in_whole(object))
            .map(|object| place(object))
            .collect();
        let named = self.those_allowed(verb, kind, named).await?;
        let (allowed, denied): (Vec<_>, _) = objects
            .into_iter()
            .partition(|object| in_whole(object) || named.contains(&place(object)));
        Ok(Access {
            any: !whole.is_empty() || !allowed.is_empty(),
            allowed,
            denied,
        })
    }

    async fn those_allowed(
        &self,
        verb: &str,
        kind: &str,
        places: BTreeSet<(String, String)>,
    ) -> Result<BTreeSet<(String, String)>, Refusal> {
        let ask = |place: (String, String)| async move {
            Ok(self
                .may(verb, kind, &place.0, &place.1)
                .await?
                .then_some(place))
        };
        let answers = stream::iter(places)
            .map(ask)
            .buffer_unordered(CONCURRENT_REVIEWS);
        answers
            .try_filter_map(|allowed| async { Ok(allowed) })
            .try_collect()
            .await
    }

    /// Patches as the caller, so that the audit log names them.
    pub async fn patch(
        &self,
        kind: &str,
        object: &DynamicObject,
        patch: &Json,
    ) -> Result<(), Refusal> {
        let resource = api_resource(kind)
            .ok_or_else(|| Refusal::not_found(format!("there is no kind `{kind}`")))?;
        let request = kube::core::Request::new(DynamicObject::url_path(
            &resource,
            object.namespace().as_deref(),
        ));
        self.send(request.patch(
            &object.name_any(),
            &PatchParams::default(),
            &Patch::Merge(patch),
        ))
        .await
        .map(drop)
    }
}

impl Access {
    pub fn forbidden(verb: &str, kind: &str) -> Refusal {
        Refusal::new(
            StatusCode::FORBIDDEN,
            format!("this needs the right to `{verb}` the {kind} resource"),
        )
    }
}
