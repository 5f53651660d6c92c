// Hosts the pods of KafkaJS. ../README.md has the commands.
const { createInterface } = require('node:readline')
const { setTimeout: sleep } = require('node:timers/promises')
const { Kafka, logLevel } = require('kafkajs')

const brokers = process.env.KAFKA_BOOTSTRAP.split(',')
/** @type {Map<string, Promise<import('kafkajs').Consumer>>} */
const pods = new Map()
/** @type {Map<string, number>} By group. */
const slowdowns = new Map()

/** @type {(pod: string, groupId: string, topics: string[]) => Promise<import('kafkajs').Consumer>} */
async function start(pod, groupId, topics) {
  const logCreator = () => ({ log }) => console.error(pod, JSON.stringify(log))
  const consumer = new Kafka({ clientId: pod, brokers, logLevel: logLevel.WARN, logCreator }).consumer({ groupId })
  await consumer.connect()
  await consumer.subscribe({ topics })
  await consumer.run({
    eachMessage: async ({ topic, partition, message: { offset, timestamp, value } }) => {
      console.log(['began', pod, groupId, topic, partition, offset, timestamp, Date.now()].join(' '))
      await sleep(parseInt(value.toString()) * (slowdowns.get(groupId) ?? 1))
    },
  })
  return consumer
}

console.log('ready')
createInterface({ input: process.stdin })
  .on('close', () => process.exit())
  .on('line', line => {
    const [command, name, ...rest] = line.split(' ')
    if (command === 'start') pods.set(name, start(name, rest[0], rest[1].split(',')))
    if (command === 'stop') pods.get(name).then(consumer => consumer.disconnect())
    if (command === 'slow') slowdowns.set(name, Number(rest[0]))
  })
