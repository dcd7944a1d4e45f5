// A healthy web app on EF Core and SQLite. It makes library.db in its working folder, and prints its URL.
using Microsoft.EntityFrameworkCore;

var builder = WebApplication.CreateBuilder(new WebApplicationOptions { Args = args, ContentRootPath = AppContext.BaseDirectory });
builder.Logging.ClearProviders();
builder.Services.AddDbContext<Catalogue>(options => options.UseSqlite("Data Source=library.db"));
var app = builder.Build();

using (var scope = app.Services.CreateScope())
{
    var catalogue = scope.ServiceProvider.GetRequiredService<Catalogue>();
    catalogue.Database.EnsureCreated();
    catalogue.Authors.AddRange(Enumerable.Range(1, 100).Select(author => new Author
    {
        Name = $"Author {author}",
        Books = [.. Enumerable.Range(1, 10).Select(book => new Book { Title = $"Volume {author * book}" })],
    }));
    catalogue.SaveChanges();
}

app.MapGet("/books/{id}", async (int id, Catalogue catalogue) =>
    await catalogue.Books.FindAsync(id) is { } book ? Results.Ok(book) : Results.NotFound());
app.MapGet("/authors/{id}", (int id, Catalogue catalogue) =>
    catalogue.Authors.AsNoTracking().Include(author => author.Books).SingleAsync(author => author.Id == id));
app.MapGet("/search/{text}", (string text, Catalogue catalogue) =>
    catalogue.Books.AsNoTracking().Where(book => book.Title.Contains(text)).OrderBy(book => book.Title).Take(20).ToListAsync());
app.MapPost("/books/{id}/loans", (int id, Catalogue catalogue) =>
    catalogue.Books.Where(book => book.Id == id).ExecuteUpdateAsync(set => set.SetProperty(book => book.Loans, book => book.Loans + 1)));

await app.StartAsync();
Console.WriteLine(app.Urls.Single());
await app.WaitForShutdownAsync();

sealed class Catalogue(DbContextOptions<Catalogue> options) : DbContext(options)
{
    public DbSet<Author> Authors => Set<Author>();
    public DbSet<Book> Books => Set<Book>();
}

sealed class Author
{
    public int Id { get; set; }
    public required string Name { get; set; }
    public List<Book> Books { get; set; } = [];
}

sealed class Book
{
    public int Id { get; set; }
    public required string Title { get; set; }
    public int Loans { get; set; }
}
