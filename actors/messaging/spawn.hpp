// The CAF actors. Each is a thin typed shell around a plain class that holds its logic.
#pragma once

#include "actors/messaging/actor_system.hpp"
#include "actors/state/lane_scheduler.hpp"
#include "actors/state/lease_table.hpp"
#include "actors/state/queue_server.hpp"

namespace actorflow {

std::shared_ptr<DeviceActor> spawn(ActorSystem& system, LaneScheduler state);
std::shared_ptr<VariableActor> spawn(ActorSystem& system, LeaseTable state);
std::shared_ptr<QueueActor> spawn(ActorSystem& system, QueueServer state);

}  // namespace actorflow
