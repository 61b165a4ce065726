//! The methods that the protocol defines.

macro_rules! methods {
    ($( $variant:ident = $name:literal, )+) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub(crate) enum Method {
            $( $variant, )+
            Other(Box<str>),
        }

        impl Method {
            #[inline(always)]
            pub fn new(name: &str) -> Self {
                match name {
                    $( $name => Self::$variant, )+
                    other => Self::Other(other.into()),
                }
            }

            pub fn as_str(&self) -> &str {
                match self {
                    $( Self::$variant => $name, )+
                    Self::Other(name) => name,
                }
            }
        }
    };
}

methods! {
    CallTool = "tools/call",
    ListTools = "tools/list",
    ReadResource = "resources/read",
    ListResources = "resources/list",
    ListTemplates = "resources/templates/list",
    Subscribe = "resources/subscribe",
    Unsubscribe = "resources/unsubscribe",
    GetPrompt = "prompts/get",
    ListPrompts = "prompts/list",
    Complete = "completion/complete",
    Listen = "subscriptions/listen",
    Discover = "server/discover",
    Initialize = "initialize",
    Ping = "ping",
    SetLevel = "logging/setLevel",
    GetTask = "tasks/get",
    UpdateTask = "tasks/update",
    CancelTask = "tasks/cancel",
    TaskResult = "tasks/result",
    ListTasks = "tasks/list",
}

impl Method {
    /// The parameter that names what the method acts on, which HTTP mirrors in `Mcp-Name`.
    pub fn name_field(&self) -> Option<&'static str> {
        match self {
            Self::CallTool | Self::GetPrompt => Some("name"),
            Self::ReadResource => Some("uri"),
            Self::GetTask | Self::UpdateTask | Self::CancelTask => Some("taskId"),
            _ => None,
        }
    }

    /// Whether it opens, probes or sets up a connection.
    pub fn is_lifecycle(&self) -> bool {
        matches!(self, Self::Ping | Self::Discover | Self::Initialize | Self::SetLevel)
    }

    /// The capability that the method belongs to.
    pub fn capability(&self) -> &str {
        match self {
            Self::Other(_) => "custom",
            Self::Discover | Self::Initialize | Self::Ping => "lifecycle",
            Self::Complete => "completions",
            known => known.as_str().split('/').next().unwrap_or_default(),
        }
    }
}
