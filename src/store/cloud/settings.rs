//! Where a bucket or container is, and how to sign in to it.

use crate::error::{Result, invalid};

#[derive(Clone)]
pub struct CloudSettings {
    pub provider: Provider,
    /// On Azure, the container.
    pub bucket: String,
    pub prefix: String,
    pub endpoint: Option<String>,
    /// The user's word that the store keeps nothing that is deleted.
    pub permanent_deletes: bool,
}

/// Without a key, the `GOOGLE_*` or `AZURE_*` variables apply, and then the platform's identity.
#[derive(Clone)]
pub enum Provider {
    Gcs {
        service_account_key: Option<String>,
    },
    Azure {
        account: Option<String>,
        access_key: Option<String>,
        sas_token: Option<String>,
    },
}

impl Provider {
    /// Its field in a Storage.
    pub fn field(&self) -> &'static str {
        match self {
            Provider::Gcs { .. } => "gcs",
            Provider::Azure { .. } => "azure",
        }
    }

    pub fn scheme(&self) -> &'static str {
        match self {
            Provider::Gcs { .. } => "gs",
            Provider::Azure { .. } => "az",
        }
    }
}

impl CloudSettings {
    pub(super) fn root(&self) -> String {
        format!("{}://{}", self.provider.scheme(), self.bucket)
    }

    /// These names become part of a URL as they are.
    pub fn check_names(&self) -> Result<()> {
        let (field, noun, marks) = match &self.provider {
            Provider::Gcs { .. } => ("gcs", "bucket", "-_."),
            Provider::Azure { account, .. } => {
                account.as_deref().map(check_account).transpose()?;
                ("azure", "container", "-")
            }
        };
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if self.bucket.starts_with(plain)
            && self.bucket.chars().all(|c| plain(c) || marks.contains(c))
        {
            return Ok(());
        }
        Err(invalid!(
            "{field}.{noun}: give only the {noun}'s name, in lower case, and put any folder in the prefix"
        ))
    }
}

pub(super) fn check_account(account: &str) -> Result<()> {
    if !account.is_empty()
        && account
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    {
        return Ok(());
    }
    Err(invalid!(
        "azure.account: give only the storage account's name, which has lower-case letters and digits"
    ))
}
