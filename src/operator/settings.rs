//! The operator's flags.

/// The field manager of all that the operator writes.
pub const MANAGER: &str = "segmentry-operator";

pub const IMAGE_USER: u32 = 65532;

#[derive(clap::Args)]
pub struct Settings {
    /// The image of the Job pods
    #[arg(long, env = "SEGMENTRY_WORKER_IMAGE")]
    pub worker_image: String,
    /// Its pull policy
    #[arg(
        long,
        env = "SEGMENTRY_WORKER_IMAGE_PULL_POLICY",
        default_value = "IfNotPresent"
    )]
    pub worker_image_pull_policy: String,
    /// Secrets for pulling it, which must be in each namespace that has Jobs
    #[arg(
        long,
        env = "SEGMENTRY_WORKER_IMAGE_PULL_SECRETS",
        value_delimiter = ','
    )]
    pub worker_image_pull_secrets: Vec<String>,
    /// Watch only these namespaces [default: all]
    #[arg(long, env = "SEGMENTRY_NAMESPACES", value_delimiter = ',')]
    pub namespaces: Vec<String>,
    /// Elect a leader among the replicas through this Lease, in the operator's own namespace
    #[arg(long, env = "SEGMENTRY_LEASE", requires = "identity")]
    pub lease: Option<String>,
    /// This replica's name in the Lease
    #[arg(long, env = "SEGMENTRY_POD_NAME")]
    pub identity: Option<String>,
    /// The operator was given another user than its image names, as OpenShift does.
    #[arg(skip = rustix::process::getuid().as_raw() != IMAGE_USER)]
    pub platform_assigns_users: bool,
}
