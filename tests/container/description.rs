//! What the Dockerfile and the Compose file say, so that the tests run the container that users get.

use serde_json::Value;

const DOCKERFILE: &str = include_str!("../../conf/container/Dockerfile");
const COMPOSE_FILE: &str = include_str!("../../conf/container/compose.yaml");

/// The instructions of the Dockerfile's last stage, each with its arguments.
pub fn last_stage() -> Vec<(&'static str, &'static str)> {
    let stage = &DOCKERFILE[DOCKERFILE.rfind("\nFROM ").unwrap()..];
    stage.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' ')).collect()
}

/// The script that the Dockerfile runs to fill `/image`.
pub fn assembling_script() -> &'static str {
    let (before, _) = DOCKERFILE.split_once(" target/release /image\n").unwrap();
    before.rsplit(' ').next().unwrap()
}

/// The arguments of an instruction of the last stage.
pub fn instruction(name: &str) -> &'static str {
    last_stage().into_iter().find(|(found, _)| *found == name).unwrap().1
}

/// The JSON array that an instruction ends with.
pub fn words(name: &str) -> Vec<String> {
    let arguments = instruction(name);
    serde_json::from_str(&arguments[arguments.find('[').unwrap()..]).unwrap()
}

/// The broker's service in the Compose file.
pub fn service() -> Value {
    serde_saphyr::from_str::<Value>(COMPOSE_FILE).unwrap()["services"]["duemq"].take()
}

/// The service's ports, each as `ADDRESS:PORT:CONTAINER_PORT`.
pub fn published_ports() -> Vec<String> {
    serde_json::from_value(service()["ports"].take()).unwrap()
}

/// The image's variable and the service's, each as `NAME=VALUE`.
pub fn environment() -> Vec<String> {
    let service = service();
    let variables = service["environment"].as_object().unwrap().iter();
    let of_service = variables.map(|(name, value)| format!("{name}={}", value.as_str().unwrap()));
    of_service.chain([instruction("ENV").into()]).collect()
}
