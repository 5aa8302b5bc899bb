import type { CatalogDocument } from "../data/documents";
import { Notes, Problems } from "./Findings";
import { OpenFileButton } from "./OpenFile";
import { Message } from "./parts";

const RECIPES = [
  [
    "Any Keras model, subclassed ones too",
    "import tb_structview as sv\nsv.log_graph(model, logdir, x)  # x: an example input",
  ],
  [
    "Keras, while it trains",
    "model.fit(x, y, callbacks=[keras.callbacks.TensorBoard(logdir, write_graph=True)])",
  ],
  [
    "A tf.function",
    "with tf.summary.create_file_writer(logdir).as_default():\n    tf.summary.graph(step.get_concrete_function(x).graph)",
  ],
  ["TensorFlow 1 and Fold", "tf.summary.FileWriter(logdir, session.graph).close()"],
  [
    "PyTorch",
    "with torch.utils.tensorboard.SummaryWriter(logdir) as writer:\n    writer.add_graph(model, x)",
  ],
];

export function Empty({ catalog }: { catalog: CatalogDocument }) {
  if (catalog.scanning) {
    return (
      <Message title="Looking for graphs…">
        <progress />
      </Message>
    );
  }
  return (
    <Message title="No graph found in this logdir">
      <Problems problems={catalog.problems} />
      <Notes texts={catalog.notes} />
      <OpenFileButton />
      <p class="muted">
        Log one in any of these ways, then press TensorBoard's reload button. Graph files (.pb,
        .pbtxt, .meta, .keras) and SavedModel folders show up too.
      </p>
      {RECIPES.map(([name, code]) => (
        <section key={name}>
          <h4>{name}</h4>
          <pre>{code}</pre>
        </section>
      ))}
    </Message>
  );
}
